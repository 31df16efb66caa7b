"""The fused LayerNormalization, SkipLayerNormalization, RMSNormalization and Softmax."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import benchkit
from benchkit_common.rows import ROLES, Rows
from benchkit_common.sizes import power_above
from benchkit_triton import rows_geometry
from benchkit_triton.launch import Plan, Step, is_wide, reducing_kernel, require_floats, tunable
from benchkit_triton.tiles import View, view

OPS = tuple(ROLES)
TERMS, RESULTS = ("x", "skip", "bias"), ("gamma", "beta", "y", "mean", "rstd")


@dataclass(frozen=True)
class Views:
    x: View
    y: View
    statistic: View
    """Of `mean` and `rstd`."""
    skip: View | None = None
    bias: View | None = None
    gamma: View | None = None
    beta: View | None = None
    s: View | None = None


def fused(op: str) -> benchkit.Kernel:
    return reducing_kernel(op, plan)


def plan(call: benchkit.Call) -> Plan:
    require_floats(call)
    size = tunable(call, "WORKGROUP_SIZE", 32, 1024, power_of_two=True)
    threads, held = tunable(call, "THREADS", 1, 1 << 30), tunable(call, "HELD", 0, 64)
    vectors = tunable(call, "VECTORS", 1, 16, power_of_two=True)
    p, interleaved = rows_geometry.arrange(Rows.of(call))
    x = call.layouts[p.names["x"]]
    if not x.size:
        return Plan((), size)
    tiles = rows_geometry.plan(p, interleaved, x.itemsize, size, threads, vectors, held)
    views = Views(**{role: view(p.across, p.along, role) for role in p.across.strides})
    constants = {"KIND": p.kind, "VIEWS": views, "TILES": tiles, "WIDE": is_wide(call)}
    finishing = constants | {"EPSILON": float(p.epsilon)}

    def tensors(*roles: str) -> dict[str, str | None]:
        return {role: p.names.get(role) for role in roles}

    if tiles.parts == 1:
        kernel = "rows.whole" if tiles.steps == 1 else "rows.looped"
        return Plan((Step(kernel, tiles.programs, tensors(*TERMS, "s", *RESULTS), finishing),), size)

    parts: Mapping[str, str | None] = {"parts": "parts"}
    measure = Step("rows.measure", tiles.programs, {**tensors(*TERMS, "s"), **parts}, constants)
    terms = tensors(*TERMS)
    if views.s:  # one tensor to read back instead of two
        terms = {"x": p.names["s"], "skip": None, "bias": None}
        finishing["VIEWS"] = replace(views, x=views.s)
    finishing["SLOTS"] = power_above(tiles.parts)
    apply = Step("rows.apply", tiles.programs, {**terms, **parts, **tensors(*RESULTS)}, finishing)
    return Plan((measure, apply), size, {"parts": 2 * tiles.rows * tiles.parts})
