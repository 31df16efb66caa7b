"""The cupy backend: CUDA C on NVIDIA cards through NVRTC, or on the CPU through an emulator."""

import benchkit
from benchkit_cupy import elementwise, group_norm, rows
from benchkit_cupy.backend import CupyBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [CupyBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return [family.fused(op) for family in (group_norm, elementwise, rows) for op in family.OPS]
