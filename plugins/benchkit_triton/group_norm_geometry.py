"""How a group norm is shared out among programs. Fields have the names that the kernels use."""

from dataclasses import dataclass

from benchkit_common.groups import Groups
from benchkit_common.sizes import ceil_div, power_above
from benchkit_triton.tiles import LINE_BYTES, MAX_STEPS, SECTOR_BYTES, VECTOR_BYTES, extent

SMALL = 1 << 19
"""Up to this many elements, a second and a third launch cost more than wide loads and a full card save."""
FULL = 64
"""Programs that keep most of a large card's memory system busy."""


@dataclass(frozen=True)
class Whole:
    """One program holds a group in its registers: a tile of `band` pixels by `width` channels."""

    band: int
    width: int


@dataclass(frozen=True)
class Columns:
    """A program takes `steps` tiles of `band` pixels by `width` channels. `parts` programs share those channels."""

    band: int
    width: int
    steps: int
    parts: int

    def programs(self, p: Groups) -> int:
        return p.batch * self.parts * ceil_div(p.channels, self.width)


def itemsize(p: Groups) -> int:
    return 4 if p.dtype == "float32" else 2


def run_bytes(p: Groups) -> int:
    """How much of a group is adjacent in memory, within one row of its tile."""
    return (p.per_group if p.channels_last else p.pixels) * itemsize(p)


def per_load(nbytes: int, p: Groups) -> int:
    """Elements in the widest load that stays aligned in runs of this length."""
    return min(nbytes & -nbytes, VECTOR_BYTES) // itemsize(p)


def columns(p: Groups, workgroup_size: int, threads: int, vectors: int) -> Columns:
    inner = p.channels if p.channels_last else p.pixels
    # Each load needs registers for its address, so a thread that cannot load vectors takes fewer elements.
    each = vectors * max(per_load(inner * itemsize(p), p), 4)
    tile, line = workgroup_size * each, LINE_BYTES // itemsize(p)
    if p.channels_last:
        # Narrow and tall: a program writes one pair of moments for each of its channels.
        width = extent(p.channels, line, line // 2)
        band = min(max(tile // width, 1), power_above(p.pixels))
        width = max(width, extent(p.channels, tile // band, width))
    else:
        band = extent(p.pixels, tile, line)
        width = min(tile // band, power_above(p.channels))
    bands = ceil_div(p.pixels, band)
    tiles = p.batch * ceil_div(p.channels, width) * bands
    parts = ceil_div(bands, min(max(tiles * workgroup_size // threads, 1), MAX_STEPS))
    return Columns(band, width, ceil_div(bands, parts), parts)


def plan(p: Groups, workgroup_size: int, threads: int, vectors: int, held: int) -> Whole | Columns:
    """`threads` is about how many it takes to fill the device. `held` is the most elements that a thread keeps."""
    whole, run = Whole(power_above(p.pixels), power_above(p.per_group)), run_bytes(p)
    registers = min(held, 16 * per_load(run, p), (1 << 14) // workgroup_size)
    fits = whole.band * whole.width <= workgroup_size * registers
    efficient = run % VECTOR_BYTES == 0 and run >= SECTOR_BYTES and p.batch * p.groups >= FULL
    return whole if fits and (p.size <= SMALL or efficient) else columns(p, workgroup_size, threads, vectors)
