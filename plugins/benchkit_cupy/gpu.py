"""An NVIDIA card, through CuPy."""

import ctypes
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

import benchkit
from benchkit import Array
from benchkit_cupy import copies, nvrtc
from benchkit_cupy.clock import Blocker, Clock
from benchkit_cupy.function import Bound, CudaDevice, Function
from benchkit_cupy.signature import dtype_named
from benchkit_cupy.source import KERNELS, Source

OUT_OF_MEMORY = 2
"""cudaErrorMemoryAllocation."""
DEFAULT_SHARED = 48 << 10
"""What a block can have without asking for more."""


class GpuFunction(Function):
    def __init__(self, cupy: Any, name: str, binary: nvrtc.Binary, block_shared: int) -> None:
        self.cupy, self.name, self.parameters = cupy, name, binary.parameters
        self.module = cupy.cuda.function.Module()
        self.module.load(binary.image)
        self.handle = self.module.get_function(binary.symbol).ptr
        driver = cupy.cuda.driver
        self.max_threads = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, self.handle)
        static = driver.funcGetAttribute(driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, self.handle)
        self.max_shared, self.granted = block_shared - static, DEFAULT_SHARED - static

    def address(self, array: Any) -> int | None:
        return int(array.data.ptr) if isinstance(array, self.cupy.ndarray) else None

    def launch(self, bound: Bound) -> None:
        driver = self.cupy.cuda.driver
        if bound.shared > self.granted:
            driver.funcSetAttribute(self.handle, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bound.shared)
            self.granted = bound.shared
        stream = self.cupy.cuda.get_current_stream().ptr
        table = ctypes.addressof(bound.table)
        driver.launchKernel(self.handle, *bound.grid, *bound.block, bound.shared, stream, table, 0)


class GpuDevice(CudaDevice):
    tick = 0.5e-6
    max_batch = 50  # the launch queue holds about a thousand kernels, and a launch may be a dozen

    def __init__(self, info: benchkit.DeviceInfo, cupy: Any) -> None:
        super().__init__(info)
        self.cupy, self.runtime = cupy, cupy.cuda.runtime
        self.runtime.setDevice(int(info.id))

    def build(self, source: Source) -> Function:
        binary = nvrtc.compile_for(source, self.info.details["arch"])
        return GpuFunction(self.cupy, source.name, binary, self.info.details["block_shared"])

    def alloc(self, nbytes: int) -> Any:
        # Past CuPy's pool, so that a finished case's memory goes back to the other workers on this card.
        try:
            memory = self.cupy.cuda.Memory(nbytes)
        except self.runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            raise MemoryError(f"{self.info.name} has no room for {nbytes:,} more bytes") from None
        return self.cupy.cuda.MemoryPointer(memory, 0)

    def scratch(self, nbytes: int) -> Any:
        buffer = self.alloc(max(nbytes, 1))
        self.runtime.memset(buffer.ptr, 0, nbytes)
        return self.cupy.ndarray((nbytes,), np.uint8, buffer)

    def view(self, buffer: Any, layout: benchkit.Layout) -> Any:
        strides = tuple(step * layout.itemsize for step in layout.strides)
        try:
            return self.cupy.ndarray(layout.shape, dtype_named(layout.dtype), buffer + layout.offset, strides)
        except (TypeError, ValueError) as error:
            raise benchkit.Unsupported(f"CuPy cannot hold this {layout.dtype} tensor: {error}") from None

    def write(self, buffer: Any, offset: int, data: Array) -> None:
        data = np.ascontiguousarray(data)
        self.runtime.memcpy(buffer.ptr + offset, data.ctypes.data, data.nbytes, self.runtime.memcpyHostToDevice)

    def read(self, buffer: Any, offset: int, nbytes: int) -> Array:
        data = np.empty(nbytes, np.uint8)
        self.runtime.memcpy(data.ctypes.data, buffer.ptr + offset, nbytes, self.runtime.memcpyDeviceToHost)
        return data

    def fetch(self, native: Any) -> Array:
        if not isinstance(native, self.cupy.ndarray):
            raise TypeError(f"{type(native).__name__} is not a CuPy array")
        return np.asarray(native.get())

    def poison(self, native: Any) -> None:
        if native.flags.c_contiguous:  # all ones is NaN in every float type, and needs no kernel
            self.runtime.memset(native.data.ptr, 0xFF, native.nbytes)
        else:
            native.fill(85 if native.dtype.kind in "biu" else np.nan)

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.cupy, Blocker(self.cupy, self.compile(KERNELS / "block.cu", "block")))

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        return self.clock.run(launch, n)

    @cached_property
    def ballast(self) -> Any:
        return self.alloc(self.info.details["l2_bytes"])

    def flush(self) -> None:
        stream = self.cupy.cuda.get_current_stream().ptr
        self.runtime.memsetAsync(self.ballast.ptr, 0, self.info.details["l2_bytes"], stream)

    def copies(self) -> list[benchkit.Kernel]:
        return copies.kernels()

    def profile(self, launch: Callable[[], Any], label: str) -> None:
        nvtx = self.cupy.cuda.nvtx
        self.runtime.deviceSynchronize()
        nvtx.RangePush("benchkit")
        nvtx.RangePush(label)
        try:
            launch()
            self.runtime.deviceSynchronize()
        finally:
            nvtx.RangePop()
            nvtx.RangePop()
