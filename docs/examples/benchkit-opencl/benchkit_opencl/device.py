"""Devices, memory and clocks. pyopencl is imported late, because every benchkit command loads this file."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import benchkit
from benchkit_opencl import kernels


class Device(benchkit.Device):
    def __init__(self, info: benchkit.DeviceInfo, native: Any) -> None:
        import pyopencl as cl

        super().__init__(info)
        self.cl, self.context = cl, cl.Context([native])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.tick = native.profiling_timer_resolution * 1e-9

    def alloc(self, nbytes: int) -> Any:
        return self.cl.Buffer(self.context, self.cl.mem_flags.READ_WRITE, nbytes)

    def view(self, buffer: Any, layout: benchkit.Layout) -> Any:
        # A sub-buffer starts at the tensor, so kernels need no offset. It may not be empty.
        return buffer.get_sub_region(layout.offset, buffer.size - layout.offset)

    def write(self, buffer: Any, offset: int, data: benchkit.Array) -> None:
        self.cl.enqueue_copy(self.queue, buffer, data, dst_offset=offset, is_blocking=True)

    def read(self, buffer: Any, offset: int, nbytes: int) -> benchkit.Array:
        data = np.empty(nbytes, np.uint8)
        self.cl.enqueue_copy(self.queue, data, buffer, src_offset=offset, is_blocking=True)
        return data

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        start = time.perf_counter()
        events = [launch() for _ in range(n)]
        self.queue.finish()
        host = time.perf_counter() - start
        nanoseconds = events[-1].profile.end - events[0].profile.start
        return benchkit.Sample(host=host, device=nanoseconds * 1e-9 if nanoseconds > 0 else None)

    def copies(self) -> list[benchkit.Kernel]:
        return kernels.COPIES


class Backend(benchkit.Backend):
    name = "opencl"
    runs_functions = False  # a launch has to return an OpenCL event

    def devices(self) -> list[benchkit.DeviceInfo]:
        return sorted((info for info, _ in discover()), key=lambda info: info.kind != "gpu")

    def open(self, info: benchkit.DeviceInfo) -> Device:
        return Device(info, next(native for found, native in discover() if found.id == info.id))


def discover() -> list[tuple[benchkit.DeviceInfo, Any]]:
    import pyopencl as cl

    try:
        natives = [native for platform in cl.get_platforms() for native in platform.get_devices()]
    except cl.Error as error:
        raise benchkit.Unavailable(f"no OpenCL driver ({error}): install one, such as pocl-opencl-icd") from error
    found = []
    for index, native in enumerate(natives):
        gpu = not native.type & cl.device_type.CPU
        ordinal = sum(other.name == native.name for other in natives[:index])
        info = benchkit.DeviceInfo(
            id=str(index),
            name=native.name,
            kind="gpu" if gpu else "cpu",
            driver=f"{native.platform.name} {native.driver_version}",
            lock=f"gpu:{native.name.lower()}:{ordinal}" if gpu else "cpu",
            memory=native.global_mem_size if gpu else None,
            max_buffer=native.max_mem_alloc_size,
        )
        found.append((info, native))
    return found
