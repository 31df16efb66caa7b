"""A torch device that also knows Triton's target. Importing this imports torch and Triton."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton

import benchkit
from benchkit_torch.device import TorchDevice
from benchkit_triton import copies


class Withheld(torch.Tensor):  # type: ignore[misc]
    """A bfloat16 tensor in the interpreter, which would make a right kernel look wrong. Any use declines the case.

    Only `bind` takes the real one out, since the kernels that it launches convert through integers.
    """

    withheld: torch.Tensor

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> Any:
        raise benchkit.Unsupported("Triton's interpreter computes bfloat16 wrongly; check this case on a GPU")


class TritonDevice(TorchDevice):
    def __init__(self, info: benchkit.DeviceInfo) -> None:
        self.interpreted = info.kind == "emulator"
        if bool(triton.knobs.runtime.interpret) != self.interpreted:
            raise benchkit.Unavailable(f"{info.name} needs a process that starts with {dict(info.environment)}")
        super().__init__(info, "cpu" if self.interpreted else f"cuda:{info.id}")
        self.warp_size: int = 32 if self.interpreted else torch.cuda.get_device_properties(self.where).warp_size

    def view(self, buffer: Any, layout: benchkit.Layout) -> Any:
        tensor = super().view(buffer, layout)
        if not self.interpreted or layout.dtype != "bfloat16":
            return tensor
        stand_in = tensor.as_subclass(Withheld)
        stand_in.withheld = tensor
        return stand_in

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        with np.errstate(all="ignore"):  # the interpreter computes in NumPy, which would warn of masked lanes
            return super().run(launch, n)

    def copies(self) -> list[benchkit.Kernel]:
        return [*copies.kernels(), *super().copies()]
