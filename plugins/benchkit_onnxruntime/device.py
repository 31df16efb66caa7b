"""The provider's memory and its wait. ONNX Runtime shows no device clock, so all times are the host's."""

import gc
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import benchkit
from benchkit import Array, Layout
from benchkit_common.host import cache_bytes
from benchkit_numpy.device import HostDevice
from benchkit_onnxruntime import runtime
from benchkit_onnxruntime.graph import Graph
from benchkit_onnxruntime.session import Launch

BALLAST = 128 << 20
"""The largest binding that every WebGPU adapter allows. A flush reads this much and writes as much again."""


def notes_of(launch: Callable[[], Any]) -> tuple[str, ...]:
    return (launch.note,) if isinstance(launch, Launch) else ()


class CpuDevice(HostDevice):
    """The session works in the core's own buffers, between their guards, and a run returns when it is done."""

    def value(self, native: Array) -> Any:
        return runtime.ort().OrtValue.ortvalue_from_numpy(native)

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        return replace(super().run(launch, n), notes=notes_of(launch))


class Mirror:
    """A guarded buffer on the host, whose tensor has a twin on the device: a session cannot bind at an offset."""

    def __init__(self, nbytes: int) -> None:
        self.host = np.zeros(nbytes, np.uint8)
        self.array: Any = None
        """The tensor inside `host`, once it has a twin."""
        self.value: Any = None
        self.ahead = ""
        """The side, "host" or "device", that may hold what the other does not."""

    def upload(self) -> None:
        if self.ahead == "host" and self.array.size:
            self.value.update_inplace(self.array)
        self.ahead = ""

    def download(self) -> Array:
        if self.ahead == "device":
            if self.array.size:
                self.array[...] = self.value.numpy()
            self.ahead = ""
        return self.host


@dataclass(frozen=True)
class Tensor:
    """What a kernel gets on a GPU. `call.device.value(tensor)` is its OrtValue."""

    mirror: Mirror
    layout: Layout


class GpuDevice(benchkit.Device):
    max_batch = 200  # each queued run holds command buffers until the wait

    def __init__(self, info: benchkit.DeviceInfo) -> None:
        super().__init__(info)
        self.resident: weakref.WeakSet[Mirror] = weakref.WeakSet()
        self.epsilon: float | None = None
        self.start()

    def start(self) -> None:
        # A first session starts the provider, and keeps its device open from one case to the next.
        self.anchor = runtime.open_session(self.info.id, self.negation(1).serialize())
        self.marker = self.to_device(np.zeros(4, np.float32))

    def use_epsilon(self, epsilon: float) -> None:
        """Restarts the WebGPU provider if it has compiled InstanceNormalization for another epsilon.

        Version 0.4 writes epsilon into the shader but not into the key of its cache, which all sessions share.
        """
        if self.epsilon not in (None, epsilon):
            self.__dict__.pop("ballast", None)
            gc.collect()
            if self.resident:
                raise benchkit.Unsupported(
                    f"the provider would reuse its shader for epsilon {self.epsilon}; run this case alone, with -k"
                )
            del self.anchor, self.marker
            gc.collect()
            runtime.unload_webgpu()
            self.start()
        self.epsilon = epsilon

    def to_device(self, array: Array) -> Any:
        return runtime.ort().OrtValue.ortvalue_from_numpy(array, self.info.id, 0)

    def alloc(self, nbytes: int) -> Mirror:
        return Mirror(nbytes)

    def view(self, buffer: Mirror, layout: Layout) -> Tensor:
        return Tensor(buffer, layout)

    def value(self, native: Tensor) -> Any:
        mirror = native.mirror
        if mirror.value is None:
            mirror.array = native.layout.array(mirror.host)
            mirror.value, mirror.ahead = self.to_device(mirror.array), ""
            self.resident.add(mirror)
        return mirror.value

    def write(self, buffer: Mirror, offset: int, data: Array) -> None:
        buffer.download()[offset : offset + data.size] = data
        buffer.ahead = "host"

    def read(self, buffer: Mirror, offset: int, nbytes: int) -> Array:
        return buffer.download()[offset : offset + nbytes]

    def fetch(self, native: Any) -> Array:
        if not isinstance(native, Tensor):
            raise TypeError(f"expected one of call.outputs, not {type(native).__name__}")
        return native.layout.array(native.mirror.download())

    def poison(self, native: Tensor) -> None:
        array = self.fetch(native)
        array[...] = np.nan if array.dtype.kind == "f" else 85
        native.mirror.ahead = "host"

    def settle(self) -> None:
        for mirror in self.resident:
            if mirror.ahead == "host":
                mirror.upload()

    def wait(self, launch: Callable[[], Any]) -> None:
        if self.info.id == "cuda":
            # Its stream does not order itself against a read-back, but this is a wait for the whole device.
            (launch if isinstance(launch, Launch) else self.ballast).binding.synchronize_outputs()
        else:
            # Here synchronize_outputs() returns at once. The queue is in order, so 16 bytes come back last.
            self.marker.numpy()

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        self.settle()
        for mirror in self.resident:
            mirror.ahead = "device"
        self.wait(launch)
        start = time.perf_counter()
        for _ in range(n):
            value = launch()
        self.wait(launch)
        return benchkit.Sample(time.perf_counter() - start, value=value, notes=notes_of(launch))

    def negation(self, count: int) -> Graph:
        layout = Layout("float32", (count,), (1,))
        x, y = (Tensor(Mirror(layout.nbytes), layout) for _ in "XY")
        graph = Graph(benchkit.Call("Neg", {"X": x}, {"Y": y}, {}, {}, self, {"X": layout, "Y": layout}))
        graph.apply("Neg", "X", output="Y")
        return graph

    @cached_property
    def ballast(self) -> Launch:
        graph = self.negation(min(BALLAST, cache_bytes() if self.info.kind == "software" else BALLAST) // 4)
        x = graph.call.inputs["X"]
        values = x.layout.array(x.mirror.host)
        values[...] = np.arange(values.size)  # not zeros, which a device may compress
        return Launch(graph)

    def flush(self) -> None:
        ballast = self.ballast
        self.settle()  # an upload after the flush would warm the cache again
        ballast()
        self.wait(ballast)
