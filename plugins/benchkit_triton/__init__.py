"""The Triton backend: Triton kernels on torch tensors, on a GPU or in Triton's interpreter."""

import benchkit
from benchkit_triton import group_norm
from benchkit_triton.backend import TritonBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [TritonBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return [group_norm.fused("SkipGroupNorm")]
