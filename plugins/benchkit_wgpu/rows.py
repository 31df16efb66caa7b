"""The fused row-wise norms and Softmax: binds a call to shaders/rows.wgsl, some rows at a time."""

import math
import struct
from collections.abc import Mapping
from dataclasses import replace

import benchkit
from benchkit_common.rows import ROLES, Rows
from benchkit_common.sizes import ceil_div
from benchkit_wgpu.calls import counts, require_supported, spread
from benchkit_wgpu.launch import DTYPES, Dispatch, View, shader
from benchkit_wgpu.operands import bound, rooms, table
from benchkit_wgpu.pieces import Piece, pieces
from benchkit_wgpu.rows_geometry import Teams, Walk, plan, reading
from benchkit_wgpu.staging import staged

OPS = tuple(ROLES)
INPUTS = ("x", "skip", "bias", "gamma", "beta")
OUTPUTS = ("y", "s", "mean", "rstd")
SUMMARY_BYTES = 16


def fused(op: str) -> benchkit.Kernel:
    return benchkit.Kernel(
        op,
        "wgpu",
        "fused",
        prepare,
        tunables={"WORKGROUP_SIZE": [256, 128, 64, 8], "STEPS": [4, 2, 8, 128], "HOLD": [1, 0], "HALF_BY_BITS": [0, 1]},
        device_defaults={"software": {"WORKGROUP_SIZE": 8, "STEPS": 128, "HOLD": 0, "HALF_BY_BITS": 1}},
    )


def prepare(call: benchkit.Call) -> list[Dispatch]:
    require_supported(call)
    return staged(call, attempt) if Rows.of(call).along.size else []


def attempt(call: benchkit.Call) -> list[Dispatch] | None:
    p, tensors = Rows.of(call), {**call.inputs, **call.outputs}
    views = {role: tensors[name] for role, name in p.names.items()}
    workgroup_size, steps = counts(call, "WORKGROUP_SIZE", "STEPS")
    teams = plan(p, views["y"].layout.itemsize, workgroup_size, steps, bool(call.config["HOLD"]))
    per_row = tuple(math.prod(p.across.shape[axis + 1 :]) for axis in range(len(p.across.shape)))
    across = replace(p.across, strides={role: p.across.strides.get(role, per_row) for role in views})
    cut = pieces(across, p.along, rooms(call.device.max_binding, views), teams.rows_per_team)
    return None if cut is None else [step for piece in cut for step in dispatches(call, p, teams, views, piece)]


def dispatches(call: benchkit.Call, p: Rows, teams: Teams, views: Mapping[str, View], piece: Piece) -> list[Dispatch]:
    def step(entry: str, bindings: list[View | None]) -> Dispatch:
        needed = sum(view is not None for view in bindings)
        if needed > (limit := call.device.limits["max-storage-buffers-per-shader-stage"]):
            raise benchkit.Unsupported(f"{needed} storage buffers are past the adapter's limit of {limit}")
        threads = sets * teams.parts * teams.team
        return spread(call, source(p, teams), entry, [job, *bindings], threads, form(p, teams, views))

    sets, windows = ceil_div(piece.count, teams.rows_per_team), piece.windows
    origins = {role: -storage.start for role, storage in windows.items()}
    first_statistic = windows.get("mean", windows.get("rstd", range(0))).start
    sizes = (piece.first, sets, p.along.size, teams.eights, teams.parts, first_statistic, p.epsilon)
    job = call.device.uniform(table([*INPUTS, "y"], origins, p.along, p.across) + struct.pack("<6If", *sizes))

    given = {role: bound(view, windows[role]) for role, view in views.items()}
    inputs: list[View | None] = [given.get(role, given["x"]) for role in INPUTS]
    outputs: list[View | None] = [given.get(role) or call.device.scratch(16) for role in OUTPUTS]
    if p.kind == "softmax":  # whose shader never names the others
        inputs[1:], outputs[2:] = [None] * 4, [None] * 2
    if teams.parts == 1:
        return [step("hold" if teams.held else "whole", [*inputs, *outputs])]
    parts = call.device.scratch(sets * teams.parts * SUMMARY_BYTES)
    summands = [*inputs[:3], *[None] * 6]  # measure names neither weights nor outputs
    return [step("measure", [*summands, parts]), step("apply", [*inputs, *outputs, parts])]


def source(p: Rows, teams: Teams) -> str:
    store = "row_store_vectors" if teams.walk == Walk.ALIGNED else "row_store_words"
    arithmetic = ("row_softmax",) if p.kind == "softmax" else ("moments", "row_norm")
    return shader("elements", "strides", "operands", "row_walk", "row_load", store, *arithmetic, "team", "rows")


def form(p: Rows, teams: Teams, views: Mapping[str, View]) -> dict[str, float]:
    constants: dict[str, float] = {
        "WALK": int(teams.walk),
        "ALONG": len(p.along.shape),
        "ACROSS": len(p.across.shape),
        "TEAM": teams.team,
        "PITCH": teams.pitch,
        "HELD": teams.held,
        "WANT_SUM": "s" in views,
        **{f"{role.upper()}_ACCESS": int(reading(p, teams.walk, role)) for role in INPUTS},
        **{f"{role.upper()}_DTYPE": DTYPES[views.get(role, views["y"]).dtype] for role in (*INPUTS, "y")},
    }
    if p.kind != "softmax":
        constants |= {"CENTRED": p.kind == "layer", "WANT_MEAN": "mean" in views, "WANT_RSTD": "rstd" in views}
    return constants
