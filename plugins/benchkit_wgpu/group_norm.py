"""The fused GroupNorm and SkipGroupNorm: binds a call to the shaders that its geometry chooses."""

import struct
from collections.abc import Sequence
from dataclasses import asdict, replace

import benchkit
from benchkit_common.groups import Groups, require_dense
from benchkit_wgpu.calls import counts, require_supported, spread
from benchkit_wgpu.group_norm_geometry import Columns, Words, merges, plan
from benchkit_wgpu.launch import DTYPES, Dispatch, View, shader

OPS = ("SkipGroupNorm", "GroupNorm")
MOMENTS_BYTES = 16
SHARED = ("elements", "moments", "team", "group_norm_form")


def fused(op: str) -> benchkit.Kernel:
    return benchkit.Kernel(
        op,
        "wgpu",
        "fused",
        prepare,
        tunables={
            "WORKGROUP_SIZE": [256, 128, 64],
            "THREADS": [65536, 262144, 4096],
            "STACK": [1, 8],
            "HALF_BY_BITS": [0, 1],
        },
        device_defaults={"software": {"THREADS": 4096, "STACK": 8, "HALF_BY_BITS": 1}},
    )


def prepare(call: benchkit.Call) -> list[Dispatch]:
    require_dense(call)
    p = Groups.of(call)
    require_supported(call)
    geometry = plan(p, *counts(call, "WORKGROUP_SIZE", "THREADS", "STACK"))
    return by_columns(call, p, geometry) if isinstance(geometry, Columns) else by_words(call, p, geometry)


def by_columns(call: benchkit.Call, p: Groups, geometry: Columns) -> list[Dispatch]:
    def step(entry: str, p: Groups, bindings: Sequence[View | None]) -> Dispatch:
        source = shader(*SHARED, "group_norm_columns")
        given = form(p) | constants(geometry) | {"NATIVE_HALF": "shader-f16" in call.device.features}
        return spread(call, source, entry, bindings, geometry.threads(p), given)

    terms, s = summands(call), sum_output(call)
    parts, merging, totals = reduction(call, p.batch * p.groups, geometry.group_parts(p))
    measure = step("measure", p, [*terms, s, parts])
    if p.want_sum:  # one tensor to read back instead of two
        p, terms = replace(p, skip="none", bias=False), [s, s, s]
    apply = step("apply", p, [*terms, call.outputs["Y"], None, call.inputs["gamma"], call.inputs["beta"], totals])
    return [measure, *merging, apply]


def by_words(call: benchkit.Call, p: Groups, geometry: Words) -> list[Dispatch]:
    def step(entry: str, bindings: Sequence[View | None]) -> Dispatch:
        source = shader(*SHARED, "group_norm_words")
        return spread(
            call, source, entry, [*summands(call), *bindings], geometry.threads(p), form(p) | constants(geometry)
        )

    rest = [call.inputs["gamma"], call.inputs["beta"], call.outputs["Y"], sum_output(call)]
    if geometry.parts == 1:
        return [step("whole", [None, *rest])]
    parts, merging, totals = reduction(call, p.batch * p.groups, geometry.parts)
    return [step("measure", [parts]), *merging, step("apply", [totals, *rest])]


def reduction(call: benchkit.Call, sets: int, parts: int) -> tuple[View, list[Dispatch], View]:
    """A buffer for the parts' moments, the dispatches that merge them, and the buffer of each set's total."""
    first = last = call.device.scratch(sets * parts * MOMENTS_BYTES)
    source, launch = shader("elements", "moments", "team", "merge"), []
    for level in merges(sets, parts, call.config["WORKGROUP_SIZE"]):
        merged = call.device.scratch(sets * level.merged * MOMENTS_BYTES)
        sizes = call.device.uniform(struct.pack("<3I", level.sets, level.parts, level.merged))
        launch.append(spread(call, source, "merge_parts", [last, merged, sizes], level.threads, {"TEAM": level.team}))
        last = merged
    return first, launch, last


def summands(call: benchkit.Call) -> list[View]:
    """X stands in for an absent skip or bias."""
    return [call.inputs.get(name, call.inputs["X"]) for name in ("X", "skip", "bias")]


def sum_output(call: benchkit.Call) -> View:
    s: View = call.outputs.get("S") or call.device.scratch(16)
    return s


def constants(geometry: Columns | Words) -> dict[str, float]:
    return {name.upper(): value for name, value in asdict(geometry).items()}


def form(p: Groups) -> dict[str, float]:
    """The constants of shaders/group_norm_form.wgsl."""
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
        "EPSILON": p.epsilon,
    }
