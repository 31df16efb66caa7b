"""The fused row norms and Softmax: binds a call to the kernels that its geometry chooses."""

from dataclasses import replace
from typing import Any

import benchkit
from benchkit_common.rows import ROLES, Rows
from benchkit_common.strides import Axes
from benchkit_cupy.family import DTYPES, WIDTHS, WORKGROUP_SIZES, merging, require_supported
from benchkit_cupy.function import CudaDevice, Launch, in_turn
from benchkit_cupy.operands import Indexing, Path
from benchkit_cupy.rows_geometry import Walk, plan
from benchkit_cupy.source import KERNELS

OPS = tuple(ROLES)


def fused(op: str) -> benchkit.Kernel:
    return benchkit.Kernel(op, "cupy", "fused", prepare, {"WORKGROUP_SIZE": WORKGROUP_SIZES})


def prepare(call: benchkit.Call) -> Launch:
    require_supported(call)
    p = Rows.of(call)
    x = call.layouts[p.names["x"]]
    if not x.size:
        return in_turn()
    size, softmax = call.config["WORKGROUP_SIZE"], p.kind == "softmax"
    index, tensors = Indexing.of(call.layouts.values()), {**call.inputs, **call.outputs}
    walk = plan(p, WIDTHS[x.dtype], size, index.bits)

    def step(entry: str, p: Rows, *more: Any) -> Launch:
        def arrays(*roles: str) -> list[Any]:
            return [tensors[p.names[role]] if role in p.names else None for role in roles]

        if softmax:
            arguments = arrays("x") if entry == "measure" else arrays("x", "y")
        elif entry == "measure":
            arguments = arrays("x", "skip", "bias", "s")
        else:
            arguments = [*arrays("x", "skip", "bias", "gamma", "beta"), float(p.epsilon), *arrays("y", "mean", "rstd")]
            arguments += arrays("s") if entry == "whole" else []
        return bind(call, p, walk, index, entry, [*arguments, *more])

    if walk.parts == 1:
        return step("whole", p)
    entry = "merge_powers" if softmax else "merge_parts"
    parts, totals, merge = merging(call.device, entry, p.across.size, walk.parts, size)
    return in_turn(step("measure", p, parts), merge, step("apply", from_sum(p) if "s" in p.names else p, totals))


def from_sum(p: Rows) -> Rows:
    """The same rows once their sum is stored: one tensor to read back instead of two."""

    def moved(axes: Axes) -> Axes:
        kept = {role: steps for role, steps in axes.strides.items() if role not in ("skip", "bias")}
        return Axes(axes.shape, kept | {"x": kept["s"]})

    names = {role: name for role, name in p.names.items() if role not in ("skip", "bias")}
    return replace(p, names=names | {"x": names["s"]}, across=moved(p.across), along=moved(p.along))


def bind(call: benchkit.Call, p: Rows, walk: Walk, index: Indexing, entry: str, arguments: list[Any]) -> Launch:
    device: CudaDevice = call.device
    softmax = p.kind == "softmax"
    defines: dict[str, int | str] = {**form(call, p), **layout(walk), "INDEX_BITS": index.bits}
    others, lines = (p.along, p.across) if walk.across else (p.across, p.along)
    operands, plain = [], index.bits == 32
    for role in ("x", "y") if softmax else ("x", "skip", "bias", "gamma", "beta", "y"):
        other, line = Path.of(others, role), Path.of(lines, role)
        access = line.line(walk.width, other.strides if others.size > 1 else ())
        defines[f"{role.upper()}_OPERAND"] = f"{len(other.shape)}, {access}"
        operands += index.axes(other) + index.axes(line)
        # Anything but whole slots, simply found, needs more registers than `resident` leaves.
        plain &= role not in p.names or (access.run == walk.width >= 4 and (walk.across or access.rank == 1))
    defines["RESIDENT"] = walk.resident if plain else 1
    kernel = device.compile(KERNELS / ("row_softmax.cu" if softmax else "row_norm.cu"), entry, defines)
    sizes = index.pack([walk.bundles, walk.slots, *index.divisor(walk.parts)])
    return kernel.bind(walk.blocks, walk.block, [sizes, index.pack(operands), *arguments])


def layout(walk: Walk) -> dict[str, int]:
    """The constants of kernels/row_walk.cuh."""
    fields = {name.upper(): getattr(walk, name) for name in ("across", "width", "span", "team", "steps", "block")}
    return fields | {"SPLIT": walk.parts > 1}


def form(call: benchkit.Call, p: Rows) -> dict[str, int]:
    """The types, and the constants of kernels/row_norm.cu."""
    types = {"DTYPE": "x", "WEIGHT_DTYPE": "gamma", "RESULT_DTYPE": "y"}
    return {
        **{key: DTYPES[call.layouts[p.names[role]].dtype] for key, role in types.items() if role in p.names},
        **{role.upper(): role in p.names for role in ("skip", "bias", "beta")},
        "CENTRED": p.kind == "layer",
    }
