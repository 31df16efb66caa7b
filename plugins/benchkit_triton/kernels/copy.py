"""A plain copy, for the roof. Each program moves one TILE of adjacent words."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-incomplete-defs

import triton
import triton.language as tl


@triton.jit
def copy(src, dst, COUNT: tl.constexpr, TILE: tl.constexpr, WIDE: tl.constexpr):
    at = tl.program_id(0).to(tl.int64 if WIDE else tl.int32) * TILE + tl.arange(0, TILE)
    tl.store(dst + at, tl.load(src + at, at < COUNT), at < COUNT)
