"""The torch backend: PyTorch's own ops as baselines, on CUDA, ROCm, MPS, XPU or the CPU."""

import benchkit
from benchkit_torch import kernels
from benchkit_torch.aten.op import Aten
from benchkit_torch.backend import TorchBackend


@benchkit.hookimpl
def benchkit_backends() -> list[benchkit.Backend]:
    return [TorchBackend()]


@benchkit.hookimpl
def benchkit_kernels() -> list[benchkit.Kernel]:
    return kernels.kernels()


@benchkit.hookimpl
def benchkit_ops() -> list[benchkit.Op]:
    return [Aten()]
