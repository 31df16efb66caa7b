"""The copy shaders whose best is the roof. Raise VERSION with any change that alters their speed."""

from functools import partial

import benchkit
from benchkit_common.sizes import ceil_div
from benchkit_wgpu.launch import Dispatch, fold, shader

VERSION = 1
SHAPES = ((256, 1), (256, 4), (256, 16), (8, 256))
"""Threads in a workgroup, and vectors for each thread."""


def prepare(threads: int, steps: int, call: benchkit.Call) -> list[Dispatch]:
    src, dst, most = call.inputs["src"], call.outputs["dst"], call.device.max_binding // 4
    launch = []
    for start in range(0, src.layout.size, most):
        words = min(most, src.layout.size - start)
        parts = [
            src.part(start, words),
            dst.part(start, words),
            call.device.uniform((words // 4).to_bytes(4, "little")),
        ]
        grid = fold(ceil_div(words // 4, threads * steps))
        constants = {"WORKGROUP_SIZE": threads, "STEPS": steps}
        launch.append(call.device.dispatch(shader("copy"), "copy", parts, grid, constants))
    return launch


def kernels() -> list[benchkit.Kernel]:
    return [
        benchkit.Kernel("Copy", "wgpu", f"copy-{threads}x{steps}-v{VERSION}", partial(prepare, threads, steps))
        for threads, steps in SHAPES
    ]
