"""Each op in plain NumPy, with float32 arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

import benchkit
from benchkit import Array
from benchkit_shapes.groups import Groups

Launch = Callable[[], Any]


def add(call: benchkit.Call) -> Launch:
    a, b, c = call.inputs["A"], call.inputs["B"], call.outputs["C"]
    return lambda: np.add(a, b, out=c)


def standardise(x: Array, axes: tuple[int, ...], epsilon: float) -> tuple[Array, Array, Array]:
    """(x − mean)·rstd, mean and rstd. Sums are float64: across a strided axis NumPy adds one by one."""
    mean = x.mean(axes, np.float64, keepdims=True).astype(np.float32)
    centred = x - mean
    rstd = ((np.square(centred).mean(axes, np.float64, keepdims=True) + epsilon) ** -0.5).astype(np.float32)
    return centred * rstd, mean, rstd


def group_norm(call: benchkit.Call) -> Launch:
    p, t = Groups.of(call), call.inputs
    if p.channels_last:
        shape, channel, axes = (p.batch, p.pixels, p.groups, p.per_group), (-1, 1, p.groups, p.per_group), (1, 3)
    else:
        shape, channel, axes = (p.batch, p.groups, p.per_group, p.pixels), (-1, p.groups, p.per_group, 1), (2, 3)

    def launch() -> None:
        total = t["X"].astype(np.float32).reshape(shape)
        if p.skip != "none":
            total += t["skip"].reshape(shape if p.skip == "full" else channel)
        if p.bias:
            total += t["bias"].reshape(channel)
        if p.want_sum:
            call.outputs["S"].reshape(shape)[...] = total
        z = standardise(total, axes, p.epsilon)[0] * t["gamma"].reshape(channel) + t["beta"].reshape(channel)
        with np.errstate(over="ignore"):
            call.outputs["Y"].reshape(shape)[...] = z / (1 + np.exp(-z)) if p.silu else z

    return launch


BY_OP = {"Add": add, "SkipGroupNorm": group_norm}
