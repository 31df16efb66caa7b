"""Each op as a user of torch would write it.

A formula takes the call and returns a function of the call's inputs, by name, which returns the outputs.
Whatever depends on the inputs' values belongs in that function: the core rewrites them between launches.
"""

from collections.abc import Callable
from typing import Any

import benchkit
from benchkit_shapes.groups import Groups

Function = Callable[..., Any]
Formula = Callable[[benchkit.Call], Function]


def add(call: benchkit.Call) -> Function:
    return lambda A, B: A + B


def group_norm(call: benchkit.Call) -> Function:
    import torch

    p, x = Groups.of(call), call.inputs["X"]
    ones = (1,) * (x.ndim - 2)
    channel = (-1, *ones, p.channels) if p.channels_last else (-1, p.channels, *ones)
    # Only torch's CPU kernel takes float32 weights with a 16-bit input.
    cast = p.weight_dtype != p.dtype and (x.device.type, p.weight_dtype) != ("cpu", "float32")

    def function(X: Any, gamma: Any, beta: Any, skip: Any = None, bias: Any = None) -> Any:
        s = X
        if skip is not None:
            s = s + (skip if skip.ndim == X.ndim else skip.view(channel))
        if bias is not None:
            s = s + (bias if p.channels_last else bias.view(channel))
        if cast:
            gamma, beta = gamma.to(X.dtype), beta.to(X.dtype)
        # NHWC is torch's channels_last format: moving the axis moves no data.
        y = torch.group_norm(s.movedim(-1, 1) if p.channels_last else s, p.groups, gamma, beta, p.epsilon)
        if p.silu:
            y = torch.nn.functional.silu(y)
        if p.channels_last:
            y = y.movedim(1, -1)
        return (y, s) if p.want_sum else y

    return function


BY_OP: dict[str, Formula] = {"Add": add, "SkipGroupNorm": group_norm}
