"""Backends, devices and kernels. The core judges; these only serve."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from benchkit.errors import Unsupported
from benchkit.spec.case import scope_of
from benchkit.spec.expressions import evaluate
from benchkit.spec.layout import Array, Layout


@dataclass(frozen=True)
class DeviceInfo:
    """A device, described without opening it. Plain data, as it travels between processes."""

    id: str
    """Unique within the backend, and what `--backend NAME:ID` matches first."""
    name: str
    """The hardware's name, without driver versions: results with one name share a history."""
    kind: Literal["gpu", "software", "cpu", "emulator"]
    """`software` is a GPU's interface served by the processor. An `emulator` is checked and never timed."""
    driver: str = ""
    lock: str = "cpu"
    """Devices with the same lock are never timed at once. For a GPU, backends agree on
    `gpu:<product name in lower case>:<ordinal among cards of that name>`."""
    memory: int | None = None
    """Bytes of its own memory. None if unknown, or if it uses the host's."""
    max_buffer: int | None = None
    """Bytes in the largest buffer that it can allocate."""
    word: int = 1
    """The smallest store, in bytes. A kernel may overwrite the rest of an output's last word."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables that are set in the device's worker before any plugin is imported."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Anything else that is worth keeping in a record, as JSON values. On an emulator, `why_no_gpu` is shown."""


@dataclass(frozen=True)
class Sample:
    """What a batch of launches took, in seconds for the whole batch."""

    host: float
    """From before the first launch until the whole device is idle."""
    device: float | None = None
    """By the device's own clock. None if it has none, or if this reading cannot be trusted."""
    value: Any = None
    """What the last launch returned."""
    notes: tuple[str, ...] = ()
    """Anything that a reader of the time should know, such as a fallback."""


@dataclass(frozen=True)
class Call:
    """What `prepare` is given. The core owns the tensors' memory, and rewrites it between launches."""

    op: str
    inputs: Mapping[str, Any]
    """The backend's native arrays, in the op's order. Absent optional tensors are left out.

    They are not broadcast, and may be strided, empty or of rank 0.
    """
    outputs: Mapping[str, Any]
    """Likewise, and always dense."""
    attrs: Mapping[str, Any]
    config: Mapping[str, Any]
    device: Any
    """The open `Device`."""
    layouts: Mapping[str, Layout]
    """Every input and output, described in the same way on every backend."""
    arguments: Any = None
    """For `aten.*` ops, the call as the spec writes it."""
    vars: Mapping[str, Any] = field(default_factory=dict)
    """The case's own."""

    def evaluate(self, expression: str, **names: Any) -> Any:
        """An expression in the spec's language. It also sees the tunables, and these names."""
        scope = scope_of(self.vars, self.attrs, self.layouts)
        return evaluate(expression, {**self.config, **names, **scope})


@dataclass(frozen=True)
class Kernel:
    """One implementation of an op on a backend. `prepare(call)` is untimed, and returns the launch.

    The core only hands a launch to `Device.run`, so it is whatever the backend wants: usually a callable.
    """

    op: str
    backend: str
    name: str
    prepare: Callable[[Call], Any]
    tunables: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values to search, by name. The first is the default."""
    returns: bool = False
    """The launch returns its outputs, in the op's order, instead of writing `call.outputs`."""
    default: bool = True
    """False for a kernel that runs only when it is named."""
    device_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Other defaults for the tunables, by kind of device: `{"software": {"ROWS": 32}}`."""


class Device(ABC):
    """An open device. Offsets and sizes that the core passes are multiples of 256 bytes."""

    tick: float = 0.0
    """The resolution of the device's clock in seconds, if it has one."""
    max_batch: int = 10_000
    """The most launches that one `run` should be given."""

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info

    @abstractmethod
    def alloc(self, nbytes: int) -> Any:
        """A buffer for one tensor and its guard zones. It is freed when the last reference goes."""

    @abstractmethod
    def view(self, buffer: Any, layout: Layout) -> Any:
        """The native array that starts `layout.offset` bytes in. Raise `Unsupported` for a dtype that is lacking."""

    @abstractmethod
    def write(self, buffer: Any, offset: int, data: Array) -> None:
        """Copy bytes, a read-only uint8 array that is soon reused, into a buffer."""

    @abstractmethod
    def read(self, buffer: Any, offset: int, nbytes: int) -> Array:
        """Bytes of a buffer as a uint8 array, which need only last until the device's next call."""

    @abstractmethod
    def run(self, launch: Any, n: int) -> Sample:
        """Launch `n` times and wait for the whole device. Earlier writes and flushes stay untimed."""

    def fetch(self, native: Any) -> Array:
        """An array that a launch returned, on the host, with its own shape and dtype."""
        raise Unsupported("this backend cannot read outputs that a kernel returns")

    def poison(self, native: Any) -> None:
        """Spoil an array that a launch returned (NaN, if it can hold one): allocators recycle right answers."""
        raise Unsupported("this backend cannot read outputs that a kernel returns")

    def flush(self) -> None:
        """Empty the caches, for a cold sample."""
        raise Unsupported("this device cannot flush its cache")

    def copies(self) -> Sequence[Kernel]:
        """Plain kernels for the op `Copy`, the best of which is the roof.

        Each copies input `src` to output `dst`: dense uint32, a multiple of 16 bytes. Its name carries a
        version, to be raised when its speed changes, since history is corrected by it.
        """
        return ()

    def profile(self, launch: Any, label: str) -> None:
        """One launch for an outside profiler, inside a named range if the backend has them, and nothing else."""
        self.run(launch, 1)


class Backend(ABC):
    """A way to run kernels. It imports its GPU library only when a device is listed or opened."""

    name: str
    suffixes: tuple[str, ...] = ()
    """Of the bare shader files that `load` takes, such as `.wgsl`."""
    runs_functions: bool = True
    """Whether a launch is a plain callable on native arrays, so that `FILE.py:FUNCTION` can be a kernel."""

    @abstractmethod
    def devices(self) -> Sequence[DeviceInfo]:
        """Best first. An emulator is chosen only by name. Raise `Unavailable` if there can be none."""

    @abstractmethod
    def open(self, info: DeviceInfo) -> Device:
        """Called once in a worker, with one of the descriptions that `devices` gave."""

    def load(self, path: Path) -> Kernel:
        """A bare shader file as a kernel, whose op may be `*`. It opens no device, and may raise `BadInput`."""
        raise Unsupported(f"backend {self.name} loads no files")

    def diagnose(self, info: DeviceInfo) -> str:
        """For `doctor`: compile something small and say what worked, or raise `Unavailable`."""
        self.open(info)
        return "opens"
