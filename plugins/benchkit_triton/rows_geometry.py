"""How a row-wise op is shared out among programs."""

from dataclasses import replace

from benchkit_common.rows import Rows
from benchkit_common.sizes import ceil_div, power_above
from benchkit_common.strides import Axes
from benchkit_triton.tiles import (
    MAX_STEPS,
    SECTOR_BYTES,
    VECTOR_BYTES,
    Tiles,
    digits,
    extent,
    innermost,
    nearest,
)

HELD_BY_PROGRAM = 1 << 14
"""Values that a program may keep: a quarter of a multiprocessor's registers."""


def arrange(p: Rows) -> tuple[Rows, int]:
    """Numbers the rows so that neighbours in memory are consecutive, and says how many of them interleave.

    That is 1 unless rows are nearer each other than a row's elements are, as in Softmax along an outer axis.
    """
    shape = p.across.shape
    dense = tuple(Axes(shape[axis + 1 :], {}).size for axis in range(len(shape)))
    across = Axes(shape, {**p.across.strides, "statistic": dense})
    for role in (role for role in ("x", "skip", "y") if role in p.names):
        between, within = nearest(across, role), nearest(p.along, role)
        if between and within and between[0] < within[0]:
            return replace(p, across=innermost(across, between[1])), shape[between[1]]
    return replace(p, across=across), 1


def vectorised(p: Rows, per_vector: int) -> bool:
    """Whether every tensor moves in whole, aligned vectors, in one direction or the other."""

    def aligned(inner: Axes, outer: Axes, role: str) -> bool:
        run, rest = digits(inner, role), digits(outer, role)
        if not run or (run[0].unit, run[0].stride) != (1, 1):
            return False
        return not any(n % per_vector for n in (inner.size, run[0].base, *(d.stride for d in (*run[1:], *rest))))

    streamed = (role for role in ("x", "skip", "y") if role in p.names)
    return all(aligned(p.along, p.across, role) or aligned(p.across, p.along, role) for role in streamed)


def plan(p: Rows, interleaved: int, itemsize: int, workgroup_size: int, threads: int, vectors: int, held: int) -> Tiles:
    """`threads` is about how many it takes to fill the device. `held` is the most elements that a thread keeps."""
    rows, length, per_vector = p.across.size, p.along.size, VECTOR_BYTES // itemsize
    wide = vectorised(p, per_vector)
    # Each load needs registers for its address, so a thread that cannot load vectors takes fewer elements.
    tile = workgroup_size * vectors * (per_vector if wide else 4)
    room = min(workgroup_size * held, HELD_BY_PROGRAM)
    if not wide:
        room //= 2
    elif p.kind == "softmax":  # it has no weights to hold beside the row
        room *= 2

    sector = min(power_above(interleaved), SECTOR_BYTES // itemsize)
    width = power_above(length)
    if sector * width <= room:
        return Tiles(rows, length, min(max(min(tile, room) // width, sector), power_above(rows)), width)

    band = min(power_above(interleaved), 2 * sector)
    width = extent(length, max(tile // band, 1), max(tile // band // 4, 1))
    band = min(max(tile // width, band), power_above(rows))
    per_row = ceil_div(length, width)
    to_fill = ceil_div(threads, workgroup_size) // ceil_div(rows, band)
    # Every program of the second launch merges its rows' parts, so they must fit in a tile.
    parts = min(max(to_fill, ceil_div(per_row, MAX_STEPS)), per_row, width)
    steps = ceil_div(per_row, parts)
    return Tiles(rows, length, band, width, steps, ceil_div(per_row, steps))
