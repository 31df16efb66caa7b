"""Every formula, in every way of running it."""

import os
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import benchkit
from benchkit_torch.formulas import BY_OP, Formula, Function

Launch = Callable[[], Any]


def eager(formula: Formula, call: benchkit.Call) -> Launch:
    return partial(formula(call), **call.inputs)


def compiled(formula: Formula, call: benchkit.Call, **options: Any) -> Launch:
    import torch._dynamo

    if torch._dynamo.config.disable or os.environ.get("TORCHDYNAMO_DISABLE") == "1":
        raise benchkit.Unsupported("torch.compile is switched off: unset TORCH_COMPILE_DISABLE and TORCHDYNAMO_DISABLE")
    # With `fullgraph`, whatever would have fallen back to eager is an error.
    launch = partial(torch.compile(unshared(formula(call)), fullgraph=True, **options), **call.inputs)
    launch()  # compiles
    return launch


def unshared(function: Function) -> Function:
    """A copy with its own code object, on which torch.compile keeps its cache.

    Cases that shared one would pay for each other's guards, and the ninth would meet the recompile limit.
    """
    assert isinstance(function, FunctionType)
    code = function.__code__.replace()
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


WAYS: dict[str, Callable[[Formula, benchkit.Call], Launch]] = {
    "eager": eager,
    "compile": partial(compiled, dynamic=False),
    "compile-dynamic": partial(compiled, dynamic=True),
}


def kernels() -> list[benchkit.Kernel]:
    return [
        benchkit.Kernel(op, "torch", name, partial(way, formula), returns=True, default=way is eager)
        for op, formula in BY_OP.items()
        for name, way in WAYS.items()
    ]
