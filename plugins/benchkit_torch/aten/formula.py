"""An `aten.*` case as a function, for the same ways of running as the built-in ops."""

from collections.abc import Callable
from typing import Any

import benchkit
from benchkit_torch.aten import tree
from benchkit_torch.aten.invocation import Invocation, declining


def formula(call: benchkit.Call) -> Callable[..., Any]:
    """The arguments are laid out once, around the call's own tensors, so that a launch is just the op."""
    where = call.device.where
    invocation = Invocation.of(call.op, call.arguments, {name: call.layouts[name] for name in call.inputs})
    run = invocation.bind(call.inputs, where)
    with declining(where.type):
        first = run()
    results = list(tree.leaves(first))
    dtypes = [call.outputs[f"out{i}"].dtype if f"out{i}" in call.outputs else None for i in range(len(results))]
    nested = isinstance(first, tuple) and any(isinstance(item, list) for item in first)
    if not nested and all(dtype in (None, getattr(t, "dtype", None)) for t, dtype in zip(results, dtypes, strict=True)):
        return lambda **_: run()

    def function(**_: Any) -> Any:
        # A case has a GPU's types. A few of the CPU's kernels work in others.
        return [t if dtype is None else t.to(dtype) for t, dtype in zip(tree.leaves(run()), dtypes, strict=False)]

    return function
