"""The copy kernels whose best is the roof. Raise VERSION with any change that alters their speed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import benchkit

VERSION = 1


def prepare(dtype: str, call: benchkit.Call) -> Callable[[], Any]:
    src, dst = (tensor.view(getattr(torch, dtype)) for tensor in (call.inputs["src"], call.outputs["dst"]))
    return partial(torch.add, src, 0, out=dst)  # `copy_` would be the driver's memcpy, which no kernel can use


def kernels() -> list[benchkit.Kernel]:
    return [
        benchkit.Kernel("Copy", "torch", f"copy-{dtype}-v{VERSION}", partial(prepare, dtype))
        for dtype in ("int32", "int64")
    ]
