"""The fused GroupNorm and SkipGroupNorm: binds a call to the kernels that its geometry chooses."""

from dataclasses import asdict, replace
from typing import Any

import benchkit
from benchkit_cupy.function import CudaDevice, Launch, ceil_div, in_turn
from benchkit_cupy.group_norm_geometry import WARP, Columns, plan, team_for
from benchkit_cupy.source import KERNELS
from benchkit_shapes.groups import Groups, require_dense

DTYPES = {"float32": 0, "float16": 1, "bfloat16": 2}
"""As in kernels/elements.cuh."""
MOMENTS_BYTES = 16
MAX_COUNT = 1 << 30
"""Offsets are 64-bit; positions within a group, and counts of channels, are not."""


def fused(op: str) -> benchkit.Kernel:
    tunables = {"WORKGROUP_SIZE": [256, 128, 512], "THREADS": [65536, 262144], "HELD": [64, 16]}
    return benchkit.Kernel(op, "cupy", "fused", prepare, tunables)


def require_supported(call: benchkit.Call, p: Groups) -> None:
    require_dense(call)
    for dtype in (p.dtype, p.weight_dtype):
        if dtype not in DTYPES:
            raise benchkit.Unsupported(f"this kernel reads {', '.join(DTYPES)}, not {dtype}")
    if max(p.pixels * p.per_group, p.batch * p.channels) > MAX_COUNT:
        raise benchkit.Unsupported(f"a group's elements, and batch × channels, may each number up to {MAX_COUNT:,}")
    for name, value in call.config.items():
        if not isinstance(value, int) or value < 1:
            raise benchkit.Unsupported(f"{name} must be a positive integer, not {value!r}")
    if (size := call.config["WORKGROUP_SIZE"]) % WARP or size > 1024:
        raise benchkit.Unsupported(f"WORKGROUP_SIZE must be a multiple of {WARP} up to 1024, not {size}")


def prepare(call: benchkit.Call) -> Launch:
    p = Groups.of(call)
    require_supported(call, p)
    device: CudaDevice = call.device
    size = call.config["WORKGROUP_SIZE"]
    geometry = plan(p, size, call.config["THREADS"], call.config["HELD"])
    source = KERNELS / ("group_norm_columns.cu" if isinstance(geometry, Columns) else "group_norm_words.cu")
    constants = {name.upper(): value for name, value in asdict(geometry).items()} | {"WORKGROUP_SIZE": size}

    def step(entry: str, p: Groups, *arguments: Any) -> Launch:
        return device.compile(source, entry, form(p) | constants).bind(geometry.blocks(p, size), size, arguments)

    terms = [call.inputs.get(name) for name in ("X", "skip", "bias")]
    weights = [call.inputs["gamma"], call.inputs["beta"], float(p.epsilon)]
    y, s = call.outputs["Y"], call.outputs.get("S")
    if geometry.parts == 1:
        return step("whole", p, *terms, *weights, y, s)

    sets, team = p.batch * p.groups, team_for(geometry.parts, size)
    parts, totals = device.scratch(sets * geometry.parts * MOMENTS_BYTES), device.scratch(sets * MOMENTS_BYTES)
    measure = step("measure", p, *terms, s, parts)
    merge = device.compile(KERNELS / "merge.cu", "merge_parts", {"WORKGROUP_SIZE": size, "TEAM": team})
    merging = merge.bind(ceil_div(sets * team, size), size, [parts, totals, sets, geometry.parts])
    if p.want_sum:  # one tensor to read back instead of two
        p, terms = replace(p, skip="none", bias=False), [s, None, None]
    return in_turn(measure, merging, step("apply", p, *terms, *weights, totals, y))


def form(p: Groups) -> dict[str, int]:
    """The constants of kernels/group_norm_form.cuh."""
    return {
        "BATCH": p.batch,
        "PIXELS": p.pixels,
        "CHANNELS": p.channels,
        "GROUPS": p.groups,
        "CHANNELS_LAST": p.channels_last,
        "DTYPE": DTYPES[p.dtype],
        "WEIGHT_DTYPE": DTYPES[p.weight_dtype],
        "SKIP": ("none", "full", "channel").index(p.skip),
        "BIAS": p.bias,
        "WANT_SUM": p.want_sum,
        "SILU": p.silu,
    }
