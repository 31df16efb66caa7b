"""The wgpu backend: WGSL compute shaders on Vulkan, Metal, DirectX 12 or OpenGL."""

import benchkit
from benchkit_wgpu import elementwise, group_norm, rows
from benchkit_wgpu.backend import WgpuBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [WgpuBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return [family.fused(op) for family in (elementwise, rows, group_norm) for op in family.OPS]
