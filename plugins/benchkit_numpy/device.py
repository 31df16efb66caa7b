"""Host memory and the host's clock."""

from collections.abc import Callable
from functools import cached_property
from time import perf_counter  # bound now, so that a kernel which replaces time.perf_counter gains nothing
from typing import Any

import numpy as np

import benchkit
from benchkit import Array
from benchkit_common.host import cache_bytes, cpu_name


class HostDevice(benchkit.Device):
    def alloc(self, nbytes: int) -> Array:
        # Page-aligned, so that speed does not depend on where the allocator happened to put it.
        memory = np.empty(nbytes + 4096, np.uint8)
        return memory[-memory.ctypes.data % 4096 :][:nbytes]

    def view(self, buffer: Array, layout: benchkit.Layout) -> Any:
        return layout.array(buffer)

    def write(self, buffer: Array, offset: int, data: Array) -> None:
        buffer[offset : offset + data.size] = data

    def read(self, buffer: Array, offset: int, nbytes: int) -> Array:
        return buffer[offset : offset + nbytes]

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        start = perf_counter()
        for _ in range(n - 1):
            launch()
        value = launch()
        return benchkit.Sample(perf_counter() - start, value=value)

    def fetch(self, native: Any) -> Array:
        if not isinstance(native, np.ndarray | np.generic):  # anything else might compute when it is read
            raise TypeError(f"a {type(native).__name__}")
        return np.asarray(native)

    def poison(self, native: Any) -> None:
        if isinstance(native, np.ndarray) and native.flags.writeable:
            native[...] = 85 if native.dtype.kind in "biu" else np.nan

    @cached_property
    def ballast(self) -> Array:
        return np.zeros(2 * cache_bytes(), np.uint8)

    def flush(self) -> None:
        self.ballast[::64] += 1  # not a fill: a large memset bypasses the cache

    def copies(self) -> list[benchkit.Kernel]:
        def copy(call: benchkit.Call) -> Callable[[], Any]:
            src, dst = call.inputs["src"], call.outputs["dst"]
            return lambda: np.copyto(dst, src)

        def loop(call: benchkit.Call) -> Callable[[], Any]:
            src, dst = call.inputs["src"], call.outputs["dst"]
            return lambda: np.bitwise_or(src, src, out=dst)

        return [benchkit.Kernel("Copy", "numpy", f"{f.__name__}-v1", f) for f in (copy, loop)]


class NumpyBackend(benchkit.Backend):
    name = "numpy"

    def devices(self) -> list[benchkit.DeviceInfo]:
        return [benchkit.DeviceInfo("cpu", cpu_name(), "cpu", driver=f"NumPy {np.__version__}")]

    def open(self, info: benchkit.DeviceInfo) -> HostDevice:
        return HostDevice(info)
