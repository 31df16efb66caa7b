"""The fused GroupNorm and SkipGroupNorm: binds a call to the kernels that its geometry chooses."""

from dataclasses import asdict, replace
from typing import Any

import benchkit
from benchkit_common.groups import Groups, require_dense
from benchkit_cupy.family import DTYPES, WORKGROUP_SIZES, merging, require_supported
from benchkit_cupy.function import CudaDevice, Launch, in_turn
from benchkit_cupy.group_norm_geometry import Columns, plan
from benchkit_cupy.source import KERNELS

OPS = ("SkipGroupNorm", "GroupNorm")
MAX_COUNT = 1 << 30
"""Offsets are 64-bit; positions within a group, and counts of channels, are not."""


def fused(op: str) -> benchkit.Kernel:
    tunables = {"WORKGROUP_SIZE": WORKGROUP_SIZES, "THREADS": [65536, 262144], "HELD": [64, 16]}
    return benchkit.Kernel(op, "cupy", "fused", prepare, tunables)


def prepare(call: benchkit.Call) -> Launch:
    require_supported(call)
    require_dense(call)
    p = Groups.of(call)
    if max(p.pixels * p.per_group, p.batch * p.channels) > MAX_COUNT:
        raise benchkit.Unsupported(f"a group's elements, and batch × channels, may each number up to {MAX_COUNT:,}")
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

    parts, totals, merge = merging(device, "merge_parts", p.batch * p.groups, geometry.parts, size)
    measure = step("measure", p, *terms, s, parts)
    if p.want_sum:  # one tensor to read back instead of two
        p, terms = replace(p, skip="none", bias=False), [s, None, None]
    return in_turn(measure, merge, step("apply", p, *terms, *weights, totals, y))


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
