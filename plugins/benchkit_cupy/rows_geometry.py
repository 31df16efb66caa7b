"""How rows are shared out among threads. Fields have the names that kernels/row_walk.cuh uses."""

import math
from dataclasses import dataclass

from benchkit_common.rows import Rows
from benchkit_common.sizes import ceil_div, power_above
from benchkit_cupy.family import WARP
from benchkit_cupy.operands import Path

HELD = {32: 64, 64: 32}
"""The most values that a thread keeps in registers, by the bits of the offsets that it keeps beside them."""
MAX_BLOCK = 512
"""The largest block whose threads have the registers for that."""
MAX_STEPS = 16
"""Loops over steps are unrolled, so that their values stay in registers."""
EASY_STEPS = 4
"""Enough loads in flight, with registers left for several blocks on a multiprocessor."""
SECTOR = 2
"""Memory is fetched 32 bytes at a time: this many of the widest accesses."""


@dataclass(frozen=True)
class Walk:
    across: bool
    width: int
    span: int
    team: int
    steps: int
    block: int
    bundles: int
    slots: int
    parts: int

    @property
    def blocks(self) -> int:
        return ceil_div(self.bundles, self.block // self.team) * self.parts

    @property
    def resident(self) -> int:
        """Blocks to fit on a multiprocessor if each slot is one access: 80 registers for a few steps, or else 128."""
        threads = 768 if self.steps <= EASY_STEPS and not self.across else MAX_BLOCK
        return min(16, max(1, threads // self.block))


def spans_for(p: Rows, across: bool, width: int, widest: int) -> list[int]:
    """How many adjacent threads may take adjacent bundles and still use whole sectors, the best first."""
    if across:
        neighbours, least, most = Path.of(p.across, "y").shape[-1] // width, SECTOR * widest // width, WARP
    else:
        x = Path.of(p.across, "x")
        if x.strides[-1] != 1 or p.along.strides["x"][-1] <= 1:
            return [1]
        # A transposed input: a warp reads one sector across the rows, and writes along them.
        neighbours, least, most = x.shape[-1], SECTOR * widest, SECTOR * widest
    most = min(most, power_above(neighbours))
    return [1 << n for n in reversed(range(most.bit_length())) if 1 << n >= min(least, most)]


def plan(p: Rows, widest: int, workgroup_size: int, index_bits: int) -> Walk:
    """`widest` is the number of elements in 16 bytes."""
    across = p.along.strides["y"][-1] != 1
    width = math.gcd(widest, Path.of(p.across if across else p.along, "y").shape[-1])
    bundles, slots = (p.across.size // width, p.along.size) if across else (p.across.size, p.along.size // width)
    spans, usual = spans_for(p, across, width, widest), min(MAX_BLOCK, 1 << (workgroup_size.bit_length() - 1))
    easy, most = EASY_STEPS * (1 if width >= 4 else 2), min(MAX_STEPS, HELD[index_bits] // width)

    def walk(span: int, team: int, steps: int) -> Walk:
        parts = ceil_div(slots, team * steps)
        block = workgroup_size if team * span <= WARP else team * span
        return Walk(across, width, span, team, steps, block, bundles, slots, parts)

    # Reading a row once is worth a larger block than was asked for.
    for threads, limit in ((usual, easy), (usual, most), (MAX_BLOCK, most)):
        for span in spans:
            within_warp = min(power_above(slots), WARP // span)
            team = min(threads // span, max(within_warp, power_above(ceil_div(slots, easy))))
            if slots <= team * limit:
                return walk(span, team, ceil_div(slots, team))
    span = min(spans[0], 4 * spans[-1])  # a whole cache line
    return walk(span, usual // span, easy)
