"""A torch device that also knows Triton's target. Importing this imports torch and Triton."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton

import benchkit
from benchkit_torch.device import TorchDevice
from benchkit_triton import copies
from benchkit_triton.launch import Withheld


class TritonDevice(TorchDevice):
    def __init__(self, info: benchkit.DeviceInfo) -> None:
        self.interpreted = info.kind == "emulator"
        if bool(triton.knobs.runtime.interpret) != self.interpreted:
            raise benchkit.Unavailable(f"{info.name} needs a process that starts with {dict(info.environment)}")
        super().__init__(info, "cpu" if self.interpreted else f"cuda:{info.id}")
        self.warp_size: int = 32 if self.interpreted else torch.cuda.get_device_properties(self.where).warp_size

    def view(self, buffer: Any, layout: benchkit.Layout) -> Any:
        tensor = super().view(buffer, layout)
        return Withheld(tensor) if self.interpreted and layout.dtype == "bfloat16" else tensor

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        with np.errstate(all="ignore"):  # the interpreter computes in NumPy, which would warn of masked lanes
            return super().run(launch, n)

    def copies(self) -> list[benchkit.Kernel]:
        return [*copies.kernels(), *super().copies()]
