"""What a launch is made of: views of buffers, dispatches and shader files. Nothing here needs a device."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import benchkit
from benchkit_common.sizes import ceil_div

ALIGNMENT = 256
"""Bytes. Every adapter can bind a buffer from a multiple of this."""

DTYPES = {"float32": 0, "float16": 1, "bfloat16": 2}
"""The codes of shaders/elements.wgsl."""


@dataclass(frozen=True)
class View:
    """A tensor in a `wgpu.GPUBuffer`. `strides` count elements and `offset` bytes."""

    buffer: Any
    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def layout(self) -> benchkit.Layout:
        return benchkit.Layout(self.dtype, self.shape, self.strides, self.offset)

    def part(self, start: int, count: int) -> "View":
        """`count` elements of storage from `start`, as a flat view: how to bind a tensor past the binding limit."""
        layout = self.layout
        if not 0 <= start <= start + count <= layout.span:
            raise ValueError(f"elements {start} to {start + count} are outside a tensor of {layout.span}")
        if start * layout.itemsize % ALIGNMENT:
            raise ValueError(f"a part starts at a multiple of {ALIGNMENT} bytes, not at {start * layout.itemsize}")
        return View(self.buffer, (count,), self.dtype, (1,), self.offset + start * layout.itemsize)


@dataclass(frozen=True)
class Dispatch:
    """A compiled shader, bound and sized. Made by `WgpuDevice.dispatch`."""

    pipeline: Any
    bind_group: Any
    grid: tuple[int, ...]
    views: tuple[View, ...]
    """Held so that their buffers live as long as the dispatch."""


def fold(groups: int, limit: int = 65535) -> tuple[int, int]:
    """A grid of at least `groups` workgroups whose rows fit the limit, with less than one spare to a row."""
    rows = max(1, ceil_div(groups, limit))
    return ceil_div(groups, rows), rows


@cache
def shader(*names: str) -> str:
    """Files of the `shaders` folder, end to end, since WGSL has no imports."""
    return "\n".join((files("benchkit_wgpu") / "shaders" / f"{name}.wgsl").read_text("utf-8") for name in names)
