"""The two calls that wgpu-py does not make public. They are why its version is pinned."""

from typing import Any


def wait(gpu: Any) -> None:
    """Block until the device is idle. The public way goes through another thread, which adds to host times."""
    gpu._poll_wait()


def timestamp_period(gpu: Any) -> float:
    """Seconds in one unit of a timestamp. It is not a nanosecond on many AMD and Intel GPUs."""
    from wgpu.backends.wgpu_native._ffi import lib

    return float(lib.wgpuQueueGetTimestampPeriod(gpu.queue._internal)) * 1e-9
