"""The op itself on the CPU, in float64 and at the case's own precision."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

import benchkit
from benchkit import Array
from benchkit_torch.aten import tree
from benchkit_torch.aten.invocation import Invocation, declining


def tensor_of(array: Array, layout: benchkit.Layout) -> Any:
    """A copy with the case's strides, since torch picks its kernel, and so its rounding, by them."""
    storage = np.zeros(max(1, layout.span), array.dtype)
    np.ndarray(layout.shape, array.dtype, storage, 0, [step * array.itemsize for step in layout.strides])[...] = array
    flat = torch.from_numpy(storage.view(np.uint8)).view(tree.DTYPES[array.dtype.name])
    return flat.as_strided(layout.shape, layout.strides)


def array_of(tensor: Any) -> Array:
    return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).resolve_neg().numpy())


def evaluate(case: benchkit.Case, inputs: Mapping[str, Array], wide: bool) -> dict[str, Array]:
    call = Invocation.of(case.op, case.arguments, case.inputs)
    tensors = {name: tensor_of(inputs[name], layout) for name, layout in case.inputs.items()}
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64 if wide else default)  # the type of an integer's quotient or root
    try:
        with torch.no_grad(), declining("cpu"):
            results = dict(zip(case.signature, tree.leaves(call.bind(tensors, "cpu", wide)()), strict=False))
    finally:
        torch.set_default_dtype(default)
    found = {name: tensors[name] for name in case.mutates}
    for name, layout in case.outputs.items():
        found[name] = results[name] if wide else results[name].to(tree.DTYPES[layout.dtype])
    return {name: array_of(tensor) for name, tensor in found.items()}


def ties(case: benchkit.Case, inputs: Mapping[str, Array], indices: Array) -> Array | None:
    """For topk and an unstable sort: where the value at an index is not the only such value in its row."""
    call = Invocation.of(case.op, case.arguments, case.inputs)
    if call.name not in ("topk", "sort") or call["stable"] or not indices.ndim:
        return None
    rows = torch.from_numpy(inputs[call["self"].name].astype(np.float64)).movedim(call["dim"], -1)
    chosen = rows.gather(-1, torch.from_numpy(indices).movedim(call["dim"], -1)).contiguous()
    ordered = rows.sort().values.contiguous()
    count = torch.searchsorted(ordered, chosen, right=True) - torch.searchsorted(ordered, chosen)
    return array_of((count > 1).movedim(-1, call["dim"]))
