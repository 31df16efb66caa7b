"""SkipGroupNorm and GroupNorm, as ONNX Runtime defines them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from benchkit.errors import BadInput
from benchkit.ops import rules
from benchkit.ops.base import Block, Op, Signature
from benchkit.ops.norm import Norm
from benchkit.ops.probe import Pattern, along, between
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.layout import Array

SMALL = Pattern.around(0, 0.25)


def channel_axis(case: Case) -> int:
    return len(case.inputs["X"].shape) - 1 if case.attrs["channels_last"] else 1


def per_channel(case: Case) -> tuple[int, ...]:
    """X's shape with one pixel."""
    return tuple(n if axis in (0, channel_axis(case)) else 1 for axis, n in enumerate(case.inputs["X"].shape))


class SkipGroupNorm(Op):
    name = "SkipGroupNorm"
    inputs: tuple[str, ...] = ("X", "gamma", "beta", "skip", "bias?")
    outputs: tuple[str, ...] = ("Y", "S?")
    attrs: ClassVar[Mapping[str, Any]] = {"groups": int, "activation": int, "epsilon": 1e-5, "channels_last": 1}
    ranks = range(4, 5)

    def infer(self, case: Case) -> Signature:
        faults, shape, groups = Faults(), case.inputs["X"].shape, case.attrs["groups"]
        if len(shape) not in self.ranks or 0 in shape:
            ranks = " to ".join(map(str, sorted({self.ranks[0], self.ranks[-1]})))
            raise BadInput(f"inputs.X.shape: should have {ranks} dimensions, none of them 0, not {list(shape)}")
        rules.require_attr(case, faults, "activation", 0, 1)
        rules.require_attr(case, faults, "channels_last", 0, 1)
        rules.require_epsilon(case, faults)
        rules.require_dtype(case, faults, "X", "skip", "bias")
        rules.require_dtype(case, faults, "gamma", "beta")
        channels = shape[channel_axis(case)]
        faults.require(groups > 0 and channels % groups == 0, f"attrs.groups: {groups} does not divide C = {channels}")
        for name in ("gamma", "beta", "bias"):
            rules.require_shape(case, faults, name, (channels,))
        rules.require_shape(case, faults, "skip", shape, (shape[0], channels), per_channel(case))
        faults.settle()
        return super().infer(case)

    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterator[Block]:
        x, groups = inputs["X"], case.attrs["groups"]
        batch, width = len(x), inputs["gamma"].size // groups
        pixels = x.size // (batch * groups * width)
        if case.attrs["channels_last"]:
            shape, channel, axes = (batch, pixels, groups, width), (-1, 1, groups, width), (1, 3)
        else:
            shape, channel, axes = (batch, groups, width, pixels), (-1, groups, width, 1), (2, 3)
        t = {name: array.reshape(shape if array.shape == x.shape else channel) for name, array in inputs.items()}
        terms = [t[name] for name in ("X", "skip", "bias") if name in t]
        epsilon, silu = case.attrs["epsilon"], case.attrs["activation"]
        norm = Norm(shape, axes, terms, t["gamma"], t["beta"], epsilon, x.dtype.name, silu=silu)
        return norm.blocks("Y", "S" if "S" in case.outputs else None)

    def probe(self, case: Case, rng: np.random.Generator) -> Mapping[str, Pattern]:
        shape, groups, channel = case.inputs["X"].shape, case.attrs["groups"], per_channel(case)
        width = math.prod(channel[1:]) // groups
        scale, offset = (layer.repeat(width).reshape(channel) for layer in between(rng, (shape[0], groups)))
        pixels = along(rng, tuple(n // m for n, m in zip(shape, channel, strict=True)))
        others = {"gamma": Pattern.around(1, 0.5), "beta": Pattern.around(0, 0.25)}
        return {"X": Pattern((pixels, (scale, offset))), **dict.fromkeys(["skip", "bias"], SMALL), **others}


class GroupNorm(SkipGroupNorm):
    name = "GroupNorm"
    inputs = ("X", "gamma", "beta")
    outputs = ("Y",)
    attrs: ClassVar[Mapping[str, Any]] = {**SkipGroupNorm.attrs, "activation": 0}
    ranks = range(2, 7)
