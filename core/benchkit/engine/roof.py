"""Finds a device's best plain copy for a number of bytes. This runs in the worker."""

import statistics
from typing import Any

import numpy as np

from benchkit.engine.fault import Fault
from benchkit.engine.sheets import buffer_bytes, guarded
from benchkit.engine.stage import CHUNK, chunks
from benchkit.errors import Unsupported
from benchkit.plugin.types import Call, Device
from benchkit.spec.layout import Layout

ROUNDS = 5
VERIFIED = 4 << 20
"""A copy is compared with its source over this many bytes, at its end."""


class Roof:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.floors: dict[bool, float] = {}

    def best(self, nbytes: float, cold: bool) -> tuple[str, float, Any]:
        """The name, bytes moved and launch of the fastest copy that reads half of `nbytes` and writes half."""
        launches, moved = self.prepare(nbytes)
        times: dict[str, list[float]] = {name: [] for name in launches}
        n = 1 if cold else max(1, min(20, self.device.max_batch, (1 << 22) // moved))
        for _ in range(ROUNDS):
            for name, launch in launches.items():
                times[name].append(self.seconds(launch, n, cold))
        name = min(times, key=lambda name: statistics.median(times[name]))
        return name, moved, launches[name]

    def floor(self, cold: bool) -> float:
        if cold not in self.floors:
            launch = self.best(0, cold)[2]
            n = 1 if cold else min(50, self.device.max_batch)
            self.floors[cold] = min(self.seconds(launch, n, cold) for _ in range(ROUNDS))
        return self.floors[cold]

    def seconds(self, launch: Any, n: int, cold: bool) -> float:
        if cold:
            self.device.flush()
        sample = self.device.run(launch, n)
        return (sample.device or sample.host) / n

    def prepare(self, nbytes: float) -> tuple[dict[str, Any], int]:
        device, count = self.device, max(1, round(nbytes / 32)) * 4
        layout = guarded(Layout("uint32", (count,), (1,)))
        size, kernels = buffer_bytes(layout), device.copies()
        if not kernels:
            raise Unsupported("the backend has no copy kernel to measure one by")
        if size > (device.info.max_buffer or size):
            raise Unsupported("the device has no copy of this size")
        src, dst = device.alloc(size), device.alloc(size)
        # Not zeros, which a device may compress or never touch.
        pattern = np.arange(min(size, CHUNK) // 4, dtype=np.uint32) * np.uint32(2654435761) | np.uint32(1)
        for start, stop in chunks(size):
            device.write(src, start, pattern.view(np.uint8)[: stop - start])
        end = layout.offset + layout.nbytes
        first = max(layout.offset, end - VERIFIED) // 256 * 256
        span = -(-(end - first) // 256) * 256
        launches = {}
        for kernel in kernels:
            inputs, outputs = {"src": device.view(src, layout)}, {"dst": device.view(dst, layout)}
            config = {name: values[0] for name, values in kernel.tunables.items()}
            launch = kernel.prepare(Call("Copy", inputs, outputs, {}, config, device, {"src": layout, "dst": layout}))
            device.write(dst, first, np.zeros(span, np.uint8))
            device.run(launch, 1)
            got, wanted = (device.read(buffer, first, span)[: end - first] for buffer in (dst, src))
            if not np.array_equal(got, wanted):
                raise Fault("wrong", f"the copy kernel {kernel.name} does not copy")
            launches[kernel.name] = launch
        return launches, 2 * layout.nbytes
