"""The norms over trailing axes: LayerNormalization, SkipLayerNormalization and RMSNormalization."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from benchkit.ops import rules
from benchkit.ops.base import Block, Op, Signature
from benchkit.ops.bounds import roundoff, step, unit
from benchkit.ops.norm import Norm
from benchkit.ops.probe import Pattern, along, between
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.layout import Array


@dataclass(frozen=True)
class Roles:
    """What each op calls the same things."""

    terms: tuple[str, ...]
    gamma: str
    beta: str = ""
    mean: str = ""
    rstd: str = ""
    total: str = ""


class RowNorm(Op):
    roles: Roles
    centred = True

    def split(self, case: Case) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape of one value per row, and the shape of a row."""
        shape = case.inputs[self.inputs[0]].shape
        axis = case.attrs.get("axis", -1) % len(shape)
        return shape[:axis] + (1,) * (len(shape) - axis), shape[axis:]

    def infer(self, case: Case) -> Signature:
        faults, roles, first = Faults(), self.roles, self.inputs[0]
        rules.require_axis(case, first)
        rules.require_epsilon(case, faults)
        rules.require_dtype(case, faults, *roles.terms)
        rules.require_dtype(case, faults, roles.gamma, roles.beta)
        if "stash_type" in case.attrs:
            rules.require_attr(case, faults, "stash_type", 1)
        for name in case.inputs:
            rules.require_broadcast(case, faults, name, first)
        per_row, row = self.split(case)
        faults.require(0 not in row, f"inputs.{first}.shape: a row of shape {list(row)} has nothing to normalise")
        faults.settle()
        return {**super().infer(case), **dict.fromkeys([roles.mean, roles.rstd], ("float32", per_row))}

    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterator[Block]:
        roles, output = self.roles, self.outputs[0]
        terms = [inputs[name] for name in roles.terms if name in inputs]
        if not terms[0].size:
            return
        shape = terms[0].shape
        axes = tuple(range(len(shape) - len(self.split(case)[1]), len(shape)))
        gamma, beta = inputs[roles.gamma], inputs.get(roles.beta)
        coarsest = max(terms[0].dtype.name, case.outputs[output].dtype, key=roundoff)
        norm = Norm(shape, axes, terms, gamma, beta, case.attrs["epsilon"], coarsest, self.centred)
        yield from norm.blocks(output, roles.total if roles.total in case.outputs else None)
        moments, k = norm.moments, unit(coarsest)
        yield Block(roles.mean, moments.mean, k * moments.size + step(coarsest))
        yield Block(roles.rstd, moments.rstd, k * moments.rstd * (1 + moments.size * moments.rstd))

    def probe(self, case: Case, rng: np.random.Generator) -> Mapping[str, Pattern]:
        per_row, row = self.split(case)
        patterns = dict.fromkeys(case.inputs, Pattern.around(0, 0.25))
        return patterns | {
            self.inputs[0]: Pattern((along(rng, row), between(rng, per_row))),
            self.roles.gamma: Pattern.around(1, 0.5),
        }


class LayerNormalization(RowNorm):
    name, inputs, outputs = "LayerNormalization", ("X", "Scale", "B?"), ("Y", "Mean?", "InvStdDev?")
    attrs: ClassVar[Mapping[str, Any]] = {"axis": -1, "epsilon": 1e-5, "stash_type": 1}
    roles = Roles(("X",), "Scale", "B", "Mean", "InvStdDev")


class SkipLayerNormalization(RowNorm):
    name = "SkipLayerNormalization"
    inputs = ("input", "skip", "gamma", "beta?", "bias?")
    outputs = ("output", "mean?", "inv_std_var?", "input_skip_bias_sum?")
    attrs: ClassVar[Mapping[str, Any]] = {"epsilon": 1e-12}
    roles = Roles(("input", "skip", "bias"), "gamma", "beta", "mean", "inv_std_var", "input_skip_bias_sum")


class RMSNormalization(RowNorm):
    name, inputs, outputs = "RMSNormalization", ("X", "scale"), ("Y",)
    attrs = LayerNormalization.attrs
    roles, centred = Roles(("X",), "scale"), False

    def infer(self, case: Case) -> Signature:
        """ONNX gives Y the scale's type. Models often want X's, so a spec may ask for that."""
        dtype, shape = super().infer(case)["Y"]
        asked = case.asked["Y"].dtype if "Y" in case.asked else None
        return {"Y": (dtype if asked == dtype else case.inputs["scale"].dtype, shape)}
