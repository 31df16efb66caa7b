"""The Triton backend: Triton kernels on torch tensors, on a GPU or in Triton's interpreter."""

import benchkit
from benchkit_triton import elementwise, group_norm, rows
from benchkit_triton.backend import TritonBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [TritonBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return [family.fused(op) for family in (elementwise, rows, group_norm) for op in family.OPS]
