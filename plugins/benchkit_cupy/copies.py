"""The copy kernels whose best is the roof. Raise VERSION with any change that alters their speed."""

from functools import partial

import benchkit
from benchkit_common.sizes import ceil_div
from benchkit_cupy.function import CudaDevice, Launch
from benchkit_cupy.source import KERNELS

VERSION = 1
SHAPES = ((256, 1), (256, 4), (512, 8))
"""Threads in a block, and vectors for each thread."""


def prepare(threads: int, steps: int, call: benchkit.Call) -> Launch:
    device: CudaDevice = call.device
    count = call.layouts["src"].nbytes // 16
    copy = device.compile(KERNELS / "copy.cu", "copy", {"WORKGROUP_SIZE": threads, "STEPS": steps})
    return copy.bind(ceil_div(count, threads * steps), threads, [call.inputs["src"], call.outputs["dst"], count])


def kernels() -> list[benchkit.Kernel]:
    return [
        benchkit.Kernel("Copy", "cupy", f"copy-{threads}x{steps}-v{VERSION}", partial(prepare, threads, steps))
        for threads, steps in SHAPES
    ]
