"""How a group norm is shared out among threads. Fields have the names that the kernels use."""

import math
from dataclasses import dataclass

from benchkit_common.groups import Groups
from benchkit_common.sizes import ceil_div
from benchkit_cupy.family import WARP, WIDTHS, team_for

MAX_UNITS = 2048
"""Units whose moments, with those of their groups, fit in a block's 48 KiB of shared memory."""
MAX_STEPS = 16
"""Loops over steps are unrolled, so that their values stay in registers."""
SPLIT_STEPS = 4
"""In a split reduction: enough loads in flight, with registers left for several blocks on a multiprocessor."""


@dataclass(frozen=True)
class Columns:
    """See kernels/group_norm_columns.cu."""

    width: int
    unit: int
    span: int
    lanes: int
    steps: int
    parts: int
    team: int

    def blocks(self, p: Groups, workgroup_size: int) -> int:
        return p.batch * self.parts * p.channels // (self.width * self.span)


@dataclass(frozen=True)
class Words:
    """See kernels/group_norm_words.cu."""

    width: int
    steps: int
    parts: int
    team: int

    def blocks(self, p: Groups, workgroup_size: int) -> int:
        return ceil_div(p.batch * p.groups * self.parts * self.team, workgroup_size)


def width_for(p: Groups, run: int) -> int:
    """The most elements, up to 16 bytes, that one load can take from runs of this length."""
    return math.gcd(run, WIDTHS[p.dtype])


def most_steps(width: int, workgroup_size: int, held: int) -> int:
    # A block has 65,536 registers. Besides its values, a step needs its addresses and what it has in flight.
    return max(1, min(MAX_STEPS, held // width, 65536 // workgroup_size // 32))


def share(p: Groups, rows: int, lanes: int, width: int, most: int, threads: int) -> tuple[int, int]:
    """Steps and parts for `lanes` threads that go down `rows`: one part if the registers can hold it."""
    if rows > lanes * most:
        most = min(most, SPLIT_STEPS, max(1, p.size // width // threads))
    parts = ceil_div(rows, lanes * most)
    return ceil_div(rows, lanes * parts), parts


def columns(p: Groups, workgroup_size: int, threads: int, held: int) -> Columns | None:
    width = width_for(p, p.channels)
    across, bundle = p.channels // width, math.lcm(p.per_group, width) // width
    spans = [span for span in range(bundle, min(across, workgroup_size) + 1, bundle) if across % span == 0]
    unit = math.gcd(p.per_group, width)
    if not spans or workgroup_size * width // unit > MAX_UNITS:
        return None
    most = most_steps(width, workgroup_size, held)
    # A lone column would use half of each 32-byte sector that it reads.
    fitting = [span for span in spans if p.pixels <= workgroup_size // span * most and span >= min(2, spans[-1])]
    if fitting:  # as narrow as keeps a block busy, for the most blocks
        span = next((span for span in fitting if span * p.pixels >= workgroup_size), fitting[-1])
    else:  # whole cache lines first, then the fewest idle threads
        span = max(spans, key=lambda span: (min(span, 8), workgroup_size // span * span, -span))
    lanes = min(workgroup_size // span, p.pixels)
    steps, parts = share(p, p.pixels, lanes, width, most, threads)
    each = max(1, workgroup_size // (span * width // p.per_group))
    team = min(WARP, 1 << (each.bit_length() - 1), team_for(lanes * p.per_group // unit, WARP))
    return Columns(width, unit, span, lanes, steps, parts, team)


def words(p: Groups, workgroup_size: int, threads: int, held: int) -> Words:
    width = width_for(p, p.per_group if p.channels_last else p.pixels)
    slots, most = p.per_group * p.pixels // width, most_steps(width, workgroup_size, held)
    team = team_for(slots, workgroup_size) if slots <= WARP * most else workgroup_size
    return Words(width, *share(p, slots, team, width, most, threads), team)


def plan(p: Groups, workgroup_size: int, threads: int, held: int) -> Columns | Words:
    """`threads` is about how many it takes to fill the device; `held` is how many values each may keep."""
    by_columns = columns(p, workgroup_size, threads, held) if p.channels_last else None
    return by_columns or words(p, workgroup_size, threads, held)
