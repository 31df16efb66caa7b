"""Dense copies of inputs that are past the binding limit and cannot be cut in the output's order."""

import math
import struct
from collections.abc import Callable
from dataclasses import replace

import benchkit
from benchkit_common.strides import coalesce
from benchkit_wgpu.calls import spread
from benchkit_wgpu.launch import DTYPES, Dispatch, View, shader
from benchkit_wgpu.operands import bound, rooms, table
from benchkit_wgpu.pieces import boxes, extent, window


def staged(call: benchkit.Call, attempt: Callable[[benchkit.Call], list[Dispatch] | None]) -> list[Dispatch]:
    """The launch that `attempt` makes of the call, or failing that of dense copies of its oversized inputs."""
    if (launch := attempt(call)) is not None:
        return launch
    limit, inputs, copying = call.device.max_binding, dict(call.inputs), []
    for name, view in call.inputs.items():
        if view.layout.nbytes > limit and not view.layout.dense:
            strides = tuple(math.prod(view.shape[axis + 1 :]) for axis in range(len(view.shape)))
            inputs[name] = View(call.device.scratch(4 * view.layout.size).buffer, view.shape, "float32", strides)
            copying += copy(call, view, inputs[name])
    layouts = {**call.layouts, **{name: view.layout for name, view in inputs.items()}}
    if (launch := attempt(replace(call, inputs=inputs, layouts=layouts))) is not None:
        return copying + launch
    largest = max(layout.nbytes for layout in call.layouts.values())
    raise benchkit.Unsupported(
        f"a tensor of {largest:,} bytes cannot be cut into pieces within the adapter's binding limit of {limit:,}"
    )


def copy(call: benchkit.Call, src: View, dst: View) -> list[Dispatch]:
    views, launch = {"src": src, "dst": dst}, []
    axes = coalesce({name: view.layout for name, view in views.items()}, src.shape, range(len(src.shape)))
    for box, corner in boxes(axes, rooms(call.device.max_binding, views), dict.fromkeys(views, 0)):
        windows = {name: window(at, at + extent(box.shape, box.strides[name])) for name, at in corner.items()}
        origins = {name: at - windows[name].start for name, at in corner.items()}
        job = call.device.uniform(table(list(views), origins, box) + struct.pack("<I", box.size))
        bindings = [job, *(bound(view, windows[name]) for name, view in views.items())]
        constants = {"DTYPE": DTYPES[src.dtype], "RANK": len(box.shape)}
        launch.append(spread(call, shader("elements", "strides", "stage"), "stage", bindings, box.size, constants))
    return launch
