"""The fused Add, Mul and Gelu: a flat walk over the output, or tiles where an input is transposed."""

import math
from dataclasses import dataclass

import benchkit
from benchkit_common import strides
from benchkit_common.sizes import ceil_div
from benchkit_common.strides import Axes
from benchkit_cupy.family import DTYPES, WIDTHS, WORKGROUP_SIZES, require_supported
from benchkit_cupy.function import Launch, in_turn
from benchkit_cupy.operands import Indexing, Path
from benchkit_cupy.source import KERNELS

OPS = {"Add": ("A", "B", "C"), "Mul": ("A", "B", "C"), "Gelu": ("X", "", "Y")}
"""The tensors that the kernels call a, b and c."""
STEPS = 2
MIN_SIDE = 16
"""A plane with a shorter side would leave most of a tile idle."""


@dataclass(frozen=True)
class Tiles:
    """See kernels/elementwise_tiles.cu."""

    axis: int
    """The one that goes down a plane. The last goes to the right."""
    turned: frozenset[str]
    width: int
    tile: int


def tiles_for(axes: Axes, widest: int) -> Tiles | None:
    for axis, length in enumerate(axes.shape[:-1]):
        turned = frozenset(name for name, steps in axes.strides.items() if steps[axis] == 1 and steps[-1] > 1)
        if turned and min(length, axes.shape[-1]) >= MIN_SIDE:
            width = math.gcd(widest, length, axes.shape[-1])
            for name, steps in axes.strides.items():
                others = list(steps)
                width = math.gcd(width, *others) if others.pop(axis if name in turned else -1) == 1 else 1
            return Tiles(axis, turned, width, 64 if width >= 4 else 32)
    return None


def fused(op: str) -> benchkit.Kernel:
    return benchkit.Kernel(op, "cupy", "fused", prepare, {"WORKGROUP_SIZE": WORKGROUP_SIZES})


def prepare(call: benchkit.Call) -> Launch:
    require_supported(call)
    result = call.layouts[OPS[call.op][-1]]
    if not result.size:
        return in_turn()
    axes, index = strides.elementwise(call), Indexing.of(call.layouts.values())
    form = {
        "OP": list(OPS).index(call.op) + (call.attrs.get("approximate") == "tanh"),
        "DTYPE": DTYPES[result.dtype],
        "INDEX_BITS": index.bits,
        "WORKGROUP_SIZE": call.config["WORKGROUP_SIZE"],
    }
    tiles = tiles_for(axes, WIDTHS[result.dtype])
    return tiled(call, axes, index, form, tiles) if tiles else flat(call, axes, index, form, WIDTHS[result.dtype])


def flat(call: benchkit.Call, axes: Axes, index: Indexing, form: dict[str, int], width: int) -> Launch:
    (a, b, c), size = OPS[call.op], form["WORKGROUP_SIZE"]
    paths = Path.of(axes, a), Path.of(axes, b)
    a_line, b_line = (str(path.line(width)) for path in paths)
    constants = {"WIDTH": width, "STEPS": STEPS, "A_LINE": a_line, "B_LINE": b_line}
    kernel = call.device.compile(KERNELS / "elementwise.cu", "flat", form | constants)
    tensors = call.inputs[a], call.inputs.get(b), call.outputs[c]
    lines = [index.pack(index.axes(path)) for path in paths]
    launch: Launch = kernel.bind(ceil_div(axes.size, width * STEPS * size), size, [*tensors, *lines, axes.size])
    return launch


def tiled(call: benchkit.Call, axes: Axes, index: Indexing, form: dict[str, int], tiles: Tiles) -> Launch:
    a, b, c = OPS[call.op]

    def outer(values: tuple[int, ...]) -> tuple[int, ...]:
        return values[: tiles.axis] + values[tiles.axis + 1 : -1] or (1,)

    def planes(name: str) -> bytes:
        steps = axes.strides.get(name, (0,) * len(axes.shape))
        return index.pack([*index.axes(Path(outer(axes.shape), outer(steps))), steps[tiles.axis], steps[-1]])

    constants = {"WIDTH": tiles.width, "TILE": tiles.tile, "OUTER_RANK": len(outer(axes.shape))}
    turned = {"A_TURNED": a in tiles.turned, "B_TURNED": b in tiles.turned}
    kernel = call.device.compile(KERNELS / "elementwise_tiles.cu", "tiled", form | constants | turned)
    sides = axes.shape[tiles.axis], axes.shape[-1]
    counts = [ceil_div(side, tiles.tile) for side in sides]
    tensors = call.inputs[a], call.inputs.get(b), call.outputs[c]
    arguments = [*tensors, *map(planes, (a, b, c)), *sides, *(index.pack(index.divisor(n)) for n in counts)]
    launch: Launch = kernel.bind(math.prod([*outer(axes.shape), *counts]), form["WORKGROUP_SIZE"], arguments)
    return launch
