"""The fused GroupNorm and SkipGroupNorm: the steps that a call's geometry chooses."""

from dataclasses import asdict
from typing import Any

import benchkit
from benchkit_common.groups import Groups, require_dense
from benchkit_common.sizes import power_above
from benchkit_triton import group_norm_geometry
from benchkit_triton.group_norm_geometry import Columns, Whole
from benchkit_triton.launch import NARROW, Plan, Step, reducing_kernel, require_floats, tunable

OPS = ("SkipGroupNorm", "GroupNorm")
WEIGHTS = {"gamma": "gamma", "beta": "beta"}


def fused(op: str) -> benchkit.Kernel:
    return reducing_kernel(op, plan)


def plan(call: benchkit.Call) -> Plan:
    require_dense(call)
    require_floats(call)
    p = Groups.of(call)
    size = tunable(call, "WORKGROUP_SIZE", 32, 1024, power_of_two=True)
    geometry = group_norm_geometry.plan(
        p,
        size,
        tunable(call, "THREADS", 1, 1 << 30),
        tunable(call, "VECTORS", 1, 16, power_of_two=True),
        tunable(call, "HELD", 0, 64),
    )
    return by_whole(p, geometry, size) if isinstance(geometry, Whole) else by_columns(p, geometry, size)


def by_whole(p: Groups, geometry: Whole, workgroup_size: int) -> Plan:
    tensors = summands(p) | WEIGHTS | {"y": "Y", "s": "S" if p.want_sum else None}
    constants = form(p, geometry) | {"GROUPS": p.groups, "SILU": p.silu, "EPSILON": float(p.epsilon)}
    return Plan((Step("group_norm.whole", p.batch * p.groups, tensors, constants),), workgroup_size)


def by_columns(p: Groups, geometry: Columns, workgroup_size: int) -> Plan:
    programs, constants, terms = geometry.programs(p), form(p, geometry), summands(p)
    sets, moments = p.batch * p.groups, p.per_group * geometry.parts
    measure = Step(
        "group_norm.measure", programs, terms | {"s": "S" if p.want_sum else None, "parts": "parts"}, constants
    )
    merging = {
        "PIXELS": p.pixels,
        "PER_GROUP": p.per_group,
        "PARTS": geometry.parts,
        "PART_PIXELS": geometry.band * geometry.steps,
        "TILE": min(power_above(moments), 4 * workgroup_size),
        "EPSILON": float(p.epsilon),
        "WIDE": constants["WIDE"],
    }
    merge = Step("group_norm.merge_parts", sets, {"parts": "parts", "totals": "totals"}, merging)
    if p.want_sum:  # one tensor to read back instead of two
        terms = {"x": "S", "skip": None, "bias": None}
    tensors = terms | WEIGHTS | {"totals": "totals", "y": "Y"}
    apply = Step("group_norm.apply", programs, tensors, constants | {"GROUPS": p.groups, "SILU": p.silu})
    return Plan((measure, merge, apply), workgroup_size, {"parts": 2 * sets * moments, "totals": 2 * sets})


def summands(p: Groups) -> dict[str, str | None]:
    return {"x": "X", "skip": None if p.skip == "none" else "skip", "bias": "bias" if p.bias else None}


def form(p: Groups, geometry: Whole | Columns) -> dict[str, Any]:
    return {
        "PIXELS": p.pixels,
        "CHANNELS": p.channels,
        "CHANNELS_LAST": p.channels_last,
        "FULL_SKIP": p.skip == "full",
        "WIDE": p.size > NARROW,
        **{name.upper(): value for name, value in asdict(geometry).items()},
    }
