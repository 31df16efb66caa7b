"""The child process that holds a device and runs kernels on it. It never sees a reference."""

import contextlib
import gc
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from benchkit.engine import device_test
from benchkit.engine.revision import Revision
from benchkit.engine.roof import Roof
from benchkit.engine.sheets import Sheet
from benchkit.engine.stage import Stage
from benchkit.errors import Unsupported
from benchkit.plugin import loading
from benchkit.plugin.sources import BackendEntry, KernelEntry
from benchkit.plugin.types import Device, DeviceInfo, Sample
from benchkit.spec.case import Case


@dataclass(frozen=True)
class Abilities:
    tick: float
    max_batch: int
    flushes: bool


@dataclass(frozen=True)
class Checked:
    fingerprint: int
    returned: bool


class Worker:
    device: Device
    stage: Stage
    enter = staticmethod(Revision.enter)

    def __init__(self) -> None:
        self.launches: dict[int, Any] = {}
        self.returning: set[int] = set()

    def devices(self, backend: BackendEntry) -> list[DeviceInfo]:
        found = list(loading.backend_of(backend).devices())
        if not all(type(info) is DeviceInfo for info in found):
            raise TypeError("devices() must return benchkit.DeviceInfo objects")
        return found

    def diagnose(self, backend: BackendEntry, info: DeviceInfo) -> str:
        return str(loading.backend_of(backend).diagnose(info))

    def open(self, backend: BackendEntry, info: DeviceInfo) -> Abilities:
        self.device = loading.backend_of(backend).open(info)
        self.roof = Roof(self.device)
        return Abilities(self.device.tick, self.device.max_batch, type(self.device).flush is not Device.flush)

    def load(self, entry: KernelEntry) -> None:
        loading.kernel_of(entry)

    def set_stage(self, case: Case, inputs: Sheet) -> None:
        self.clear()
        self.stage = Stage(self.device, case)
        self.stage.load(inputs)

    def clear(self) -> None:
        self.launches.clear()
        self.returning.clear()
        stage = self.__dict__.pop("stage", None)
        if stage and sum(layout.nbytes for layout in stage.layouts.values()) > 1 << 26:
            del stage
            gc.collect()  # a kernel's closures may hold its buffers in a cycle

    def prepare(self, slot: int, entry: KernelEntry, config: Mapping[str, Any], inputs: Sheet) -> None:
        kernel = loading.kernel_of(entry, self.stage.case.parameters)
        self.stage.load(inputs)
        try:
            self.launches[slot] = kernel.prepare(self.stage.call(config))
        except BaseException:
            self.stage.loaded = None  # what it did before it failed must not be blamed on the next kernel
            raise
        if self.launches[slot] is None:
            raise TypeError("prepare returned None; it must return the launch")
        if kernel.returns:
            self.returning.add(slot)

    def prepare_copy(self, slot: int, nbytes: float, cold: bool) -> tuple[str, float, float]:
        """The best copy's name, the bytes that it moves, and the time of a launch that moves next to nothing."""
        name, moved, self.launches[slot] = self.roof.best(nbytes, cold)
        return name, moved, self.roof.floor(cold)

    def sample(self, slot: int, n: int, cold: bool, inputs: Sheet) -> Sample:
        self.stage.load(inputs)
        return replace(self.run(slot, n, cold), value=None)

    def run(self, slot: int, n: int, cold: bool) -> Sample:
        if not self.stage.poisoned:  # a worker that took over in mid-trial has no guards around its outputs yet
            self.stage.poison()
        if cold:
            self.device.flush()
        gc.disable()
        try:
            return self.device.run(self.launches[slot], n)
        except BaseException:
            self.stage.loaded = None
            raise
        finally:
            gc.enable()

    def checked(self, slot: int, inputs: Sheet, outputs: Sheet, poison: bool, cold: bool, n: int) -> Checked:
        """Launches whose outputs go to the judge. Without poison they find the outputs as they were left."""
        self.stage.load(inputs)
        if poison:
            self.stage.poison()
        sample = self.run(slot, n, cold)
        try:
            returned = self.stage.name_outputs(sample.value) if slot in self.returning else {}
            fingerprint = self.stage.collect(outputs, returned)
        finally:
            self.stage.verify()
        for native in returned.values():
            self.device.poison(native)
            self.stage.loaded = None  # it may have been a view of an input
        return Checked(fingerprint, bool(returned))

    def verify(self) -> None:
        if self.stage.loaded:
            self.stage.verify()

    def new_and_seen(self, slot: int, inputs: Sheet, seed: int, cold: bool) -> tuple[Sample, Sample]:
        """A launch on values that are new to the kernel, and on the sheet's once it has met them again."""
        samples = []
        for novelty in (seed, None, None):
            self.stage.load_afresh(inputs, novelty)
            samples.append(replace(self.run(slot, 1, cold), value=None))
        return samples[0], samples[2]

    def examine(self, slot: int, inputs: Sheet) -> None:
        self.stage.load(inputs)
        output = self.stage.buffers[next(iter(self.stage.case.judged))]
        device_test.examine(
            lambda n: self.run(slot, n, False), lambda: self.device.read(output, 0, 256), self.device.max_batch
        )

        with contextlib.suppress(Unsupported):
            self.roof.prepare(1 << 20)

    def profile(self, slot: int, label: str, inputs: Sheet) -> None:
        if self.device.info.kind == "emulator":
            raise Unsupported("an emulator cannot be profiled")
        self.stage.load(inputs)
        self.device.profile(self.launches[slot], label)
