"""How the rows of a norm or a softmax are shared out among threads. Fields have the names that the shaders use."""

import math
from dataclasses import dataclass
from enum import IntEnum

from benchkit_common.rows import Rows
from benchkit_common.sizes import ceil_div, power_above
from benchkit_wgpu.operands import Access, access

MAX_HELD = 8
"""Eights that a thread can keep in registers: the length of the array in shaders/rows.wgsl."""
MAX_STEPS = 128
"""Rounding errors grow with a serial sum, so a row is split before a thread takes more Eights than this."""
MERGE_STEPS = 8
"""Every team of a split row merges all of its parts, so the parts are kept to this many for each thread."""
NEIGHBOURS = 8
"""Where adjacent rows are adjacent in memory, a workgroup takes at least this many, so that loads join up."""


class Walk(IntEnum):
    """What an Eight is, which follows from where a row lies in the output. See shaders/row_walk.wgsl."""

    ALIGNED = 0
    RAGGED = 1
    PAIRED = 2
    SCATTERED = 3


@dataclass(frozen=True)
class Teams:
    walk: Walk
    eights: int
    """The most that a row touches."""
    team: int
    pitch: int
    parts: int
    held: int
    """Eights that each thread keeps in registers, or 0 if it reads them again."""

    @property
    def rows_per_team(self) -> int:
        return 2 if self.walk == Walk.PAIRED else 1


def walk_of(p: Rows, itemsize: int) -> tuple[Walk, int]:
    """The walk for an output of this element size, and the most Eights in a row."""
    length = p.along.size
    if p.along.strides["y"][-1] == 1:
        latest_start = 8 - math.gcd(length, 8)
        return Walk.RAGGED if length % 8 else Walk.ALIGNED, ceil_div(latest_start + length, 8)
    if itemsize == 2 and p.across.shape[-1] % 2 == 0:
        return Walk.PAIRED, ceil_div(length, 4)
    return Walk.SCATTERED, ceil_div(length, 8)


def plan(p: Rows, itemsize: int, workgroup_size: int, steps: int, hold: bool) -> Teams:
    """`steps` is about how many Eights a thread should take, and `hold` lets it keep them in registers."""
    walk, eights = walk_of(p, itemsize)
    sideways = p.across.size > 1 and p.across.strides["x"][-1] == 1 and p.along.strides["x"][-1] > 1
    sideways &= eights <= workgroup_size * MAX_STEPS  # a longer row needs its whole team to merge the parts
    widest = max(workgroup_size // NEIGHBOURS, 1) if sideways else workgroup_size
    steps = min(steps, MAX_STEPS)
    team = math.gcd(workgroup_size, widest, power_above(ceil_div(eights, steps)))
    each = ceil_div(eights, team)
    parts = max(min(ceil_div(each, max(steps, MAX_HELD)), team * MERGE_STEPS), ceil_div(each, MAX_STEPS))
    held = each if hold and parts == 1 and each <= MAX_HELD else 0
    return Teams(walk, eights, team, workgroup_size // team if sideways and team > 1 else 1, parts, held)


def reading(p: Rows, walk: Walk, role: str) -> Access:
    if role not in p.names:
        return Access.ABSENT
    across, along = p.across.strides[role], p.along.strides[role]
    if walk == Walk.PAIRED:
        even = all(stride % 2 == 0 for stride in (*across[:-1], *along))
        return Access.PAIRS if across[-1] == 1 and even else Access.GATHER
    if not any(along):
        return Access.SPLAT
    if walk == Walk.SCATTERED:
        return Access.GATHER
    if p.across.size == 1:  # whose strides mean nothing
        return access(p.along.shape[-1], along, p.along.strides["y"])
    return access(p.along.shape[-1], across + along, p.across.strides["y"] + p.along.strides["y"])
