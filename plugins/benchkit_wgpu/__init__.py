"""The wgpu backend: WGSL compute shaders on Vulkan, Metal, DirectX 12 or OpenGL."""

import benchkit
from benchkit_wgpu import group_norm
from benchkit_wgpu.backend import WgpuBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [WgpuBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return [group_norm.fused("SkipGroupNorm")]
