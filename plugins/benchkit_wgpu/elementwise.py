"""The fused Add, Mul and Gelu: binds a call to shaders/elementwise.wgsl, a piece at a time."""

import struct

import benchkit
from benchkit_common.sizes import ceil_div
from benchkit_common.strides import Axes, elementwise
from benchkit_wgpu.calls import counts, require_supported, spread
from benchkit_wgpu.launch import DTYPES, Dispatch, shader
from benchkit_wgpu.operands import Access, access, bound, rooms, table
from benchkit_wgpu.pieces import pieces
from benchkit_wgpu.staging import staged

OPS = ("Add", "Mul", "Gelu")
FUNCTIONS = {("Add", None): 0, ("Mul", None): 1, ("Gelu", "none"): 2, ("Gelu", "tanh"): 3}
BAND = 16
MIN_WORKGROUPS = 64
"""A thread takes several steps only once there are this many workgroups to share out."""


def fused(op: str) -> benchkit.Kernel:
    return benchkit.Kernel(
        op,
        "wgpu",
        "fused",
        prepare,
        tunables={"WORKGROUP_SIZE": [256, 128, 64, 8], "STEPS": [1, 4, 128], "HALF_BY_BITS": [0, 1]},
        device_defaults={"software": {"WORKGROUP_SIZE": 8, "STEPS": 128, "HALF_BY_BITS": 1}},
    )


def prepare(call: benchkit.Call) -> list[Dispatch]:
    require_supported(call)
    return staged(call, attempt)


def band(axes: Axes) -> int:
    """How many runs to interleave, so that adjacent threads read adjacent elements of a transposed input."""
    if len(axes.shape) < 2 or axes.shape[-1] % 8 or axes.size < BAND * axes.shape[-1]:
        return 1
    return BAND if any(strides[-2] == 1 and strides[-1] > 1 for strides in axes.strides.values()) else 1


def attempt(call: benchkit.Call) -> list[Dispatch] | None:
    workgroup_size, most_steps = counts(call, "WORKGROUP_SIZE", "STEPS")
    axes, views, (out,) = elementwise(call), {**call.inputs, **call.outputs}, call.outputs
    cut = pieces(axes, None, rooms(call.device.max_binding, views), unit=8)
    if cut is None:
        return None
    names = list(call.inputs)
    slots = [names[0], names[-1], out]  # a lone input stands in for the second
    reads = [access(axes.shape[-1], axes.strides[name], axes.strides[out]) for name in slots[:2]]
    packed = [
        read == Access.GATHER and axes.strides[name][-1] == 1 and views[name].layout.itemsize == 2
        for name, read in zip(slots, reads, strict=False)
    ]
    form = {
        "FUNCTION": FUNCTIONS[call.op, call.attrs.get("approximate")],
        "RANK": len(axes.shape),
        "BAND": min(band(axes), workgroup_size),
        "LONG_RUNS": Access.GATHER in reads and len(axes.shape) > 1 and axes.shape[-1] >= 8,
        **{f"{slot}_ACCESS": int(read) for slot, read in zip("AB", reads, strict=True)},
        **{f"{slot}_PACKED": value for slot, value in zip("AB", packed, strict=True)},
        **{f"{slot}_DTYPE": DTYPES[views[name].dtype] for slot, name in zip("ABC", slots, strict=True)},
    }
    source, launch = shader("elements", "strides", "operands", "gelu", "elementwise"), []
    for piece in cut:
        eights = ceil_div(piece.count, 8)
        steps = min(most_steps, ceil_div(eights, workgroup_size * MIN_WORKGROUPS))
        origins = {name: -storage.start for name, storage in piece.windows.items()}
        job = table(slots, origins, axes) + struct.pack("<3I", piece.first, piece.first + piece.count, steps)
        bindings = [call.device.uniform(job), *(bound(views[name], piece.windows[name]) for name in slots)]
        bindings += bindings[1:3]
        constants = form | {"RAGGED": piece.count % 8 != 0}
        launch.append(spread(call, source, "map", bindings, ceil_div(eights, steps), constants))
    return launch
