"""How a group norm is shared out among threads. Fields have the names that the shaders use."""

import math
from dataclasses import dataclass

from benchkit_common.groups import Groups
from benchkit_common.sizes import ceil_div, power_above

SMALL = 1 << 17
"""Up to this many elements, a second and a third dispatch cost more than wide loads save."""
WARP = 32
MAX_STEPS = 64
"""No sum is longer. Rounding errors grow with a serial sum, and llvmpipe cuts long loops short."""
MIN_STEPS = 4
"""Enough rows to pay for loading a column's weights and writing its moments."""
TEAM_STEPS = 32
"""What a thread takes on before a group is split over several workgroups."""
UNCACHED = 1 << 23
"""From this many elements, a processor reads the tensors from memory and not from its cache."""
NARROW = 256
"""Bytes. Reading ahead pays for pixels up to this wide, and gains nothing or costs time for wider ones."""


@dataclass(frozen=True)
class Columns:
    """See shaders/group_norm_columns.wgsl."""

    columns: int
    rows: int
    steps: int
    lanes: int
    band: int
    stack: int
    unit: int
    read_ahead: bool = False

    def threads(self, p: Groups) -> int:
        return p.batch * self.columns * self.lanes

    def group_parts(self, p: Groups) -> int:
        return self.columns * (8 // self.unit) * self.lanes // p.groups


@dataclass(frozen=True)
class Words:
    """See shaders/group_norm_words.wgsl."""

    run: int
    run_slots: int
    slots: int
    parts: int
    team: int

    def threads(self, p: Groups) -> int:
        return p.batch * p.groups * self.parts * self.team


@dataclass(frozen=True)
class Merge:
    """See shaders/merge.wgsl."""

    sets: int
    parts: int
    merged: int
    team: int

    @property
    def threads(self) -> int:
        return self.sets * self.merged * self.team


def team_for(values: int, workgroup_size: int) -> int:
    """A power of two that divides the workgroup, and leaves each thread a few values."""
    return math.gcd(workgroup_size, power_above(ceil_div(values, MIN_STEPS)))


def columns(p: Groups, threads: int, stack: int) -> Columns:
    across, rows = (p.channels // 8, p.pixels) if p.channels_last else (p.channels, p.pixels // 8)
    steps = min(max(p.size // 8 // threads, MIN_STEPS), MAX_STEPS)
    coalesced = ceil_div(WARP, across) if p.channels_last else WARP
    band = min(stack if stack > 1 else coalesced, rows // MIN_STEPS)
    bands = ceil_div(rows, band * steps)
    steps, lanes = ceil_div(rows, band * bands), band * bands
    if p.channels_last:
        narrow = p.channels * (4 if p.dtype == "float32" else 2) <= NARROW
        read_ahead = stack > 1 and narrow and p.size >= UNCACHED
        return Columns(across, rows, steps, lanes, band, band if stack > 1 else 1, math.gcd(p.per_group, 8), read_ahead)
    return Columns(across, rows, steps, lanes, band, lanes, 8)


def words(p: Groups, workgroup_size: int) -> Words:
    run, runs = (p.per_group, p.pixels) if p.channels_last else (p.per_group * p.pixels, 1)
    run_slots = run if p.dtype == "float32" else ceil_div(run, 2)
    slots = runs * run_slots
    team = team_for(slots, workgroup_size)
    return Words(run, run_slots, slots, ceil_div(slots, team * TEAM_STEPS), team)


def plan(p: Groups, workgroup_size: int, threads: int, stack: int) -> Columns | Words:
    """`threads` is about how many it takes to fill the device. A `stack` of 1 asks for coalesced loads."""
    inner, rows = (p.channels, p.pixels) if p.channels_last else (p.pixels, p.pixels // 8)
    by_words = words(p, workgroup_size)
    if inner % 8 or rows < MIN_STEPS:
        return by_words
    by_columns = columns(p, threads, stack)
    bulky = by_columns.steps * by_columns.unit < 8  # its moments would take more room than the tensor
    return by_words if by_words.parts == 1 and (p.size <= SMALL or bulky) else by_columns


def merges(sets: int, parts: int, workgroup_size: int) -> list[Merge]:
    """The levels that leave one part in each set."""
    levels = []
    while parts > 1:
        team = team_for(parts, workgroup_size)
        levels.append(Merge(sets, parts, ceil_div(parts, team * TEAM_STEPS), team))
        parts = levels[-1].merged
    return levels
