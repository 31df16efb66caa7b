"""The cupy backend: CUDA C on NVIDIA cards through NVRTC, or on the CPU through an emulator."""

import benchkit
from benchkit_cupy import group_norm
from benchkit_cupy.backend import CupyBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [CupyBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return [group_norm.fused("SkipGroupNorm")]
