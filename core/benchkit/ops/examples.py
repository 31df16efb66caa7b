"""A plain case of each built-in op for a given shape, as a spec would write it."""

from collections.abc import Sequence
from typing import Any

Written = dict[str, Any]


def tensor(dtype: str, shape: Sequence[int], **more: Any) -> Written:
    return {"dtype": dtype, "shape": list(shape), **more}


def gain(dtype: str, shape: Sequence[int]) -> Written:
    return tensor(dtype, shape, dist="uniform", scale=0.25, offset=1)


def shift(dtype: str, shape: Sequence[int]) -> Written:
    return tensor(dtype, shape, scale=0.1)


def example(op: str, shape: Sequence[int], dtype: str, **attrs: Any) -> Written:
    """Norms work on the last axis unless `attrs` say otherwise, and groups default to the most that divide 32."""
    x, row = tensor(dtype, shape), shape[attrs.get("axis", -1) :]
    if op.endswith("GroupNorm"):
        row = shape[-1:] if attrs.get("channels_last", 1) else shape[1:2]
        groups = next(n for n in (32, 16, 8, 4, 2, 1) if sum(row) % n == 0)
        attrs = {"groups": groups, "activation": int(op == "SkipGroupNorm"), **attrs}
    weights = {"gamma": gain(dtype, row), "beta": shift(dtype, row)}
    inputs = {
        "Add": {"A": x, "B": x},
        "Mul": {"A": x, "B": x},
        "Gelu": {"X": x},
        "Softmax": {"input": x},
        "LayerNormalization": {"X": x, "Scale": weights["gamma"], "B": weights["beta"]},
        "RMSNormalization": {"X": x, "scale": weights["gamma"]},
        "SkipLayerNormalization": {"input": x, "skip": x, **weights},
        "GroupNorm": {"X": x, **weights},
        "SkipGroupNorm": {"X": x, **weights, "skip": x},
    }[op]
    name = f"{op}-{'x'.join(map(str, shape)) or 'scalar'}-{dtype}"
    return {"name": name, "op": op, "attrs": attrs, "inputs": {key: dict(value) for key, value in inputs.items()}}
