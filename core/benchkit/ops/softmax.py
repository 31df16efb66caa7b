"""Softmax along one axis, as ONNX has it since opset 13."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from benchkit.ops import rules
from benchkit.ops.base import Block, Op, Signature
from benchkit.ops.bounds import roundoff, step, unit, widen
from benchkit.ops.probe import Pattern, along
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.layout import Array
from benchkit.spec.tiles import Tile, in_parallel, part, tiles


def shapes(case: Case) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """The axis, the shape of one value per row, and the shape of a row."""
    shape = case.inputs["input"].shape
    axis = case.attrs["axis"] % len(shape)
    per_row, row = (tuple(n if (i == axis) == kept else 1 for i, n in enumerate(shape)) for kept in (False, True))
    return axis, per_row, row


class Softmax(Op):
    name, inputs, outputs = "Softmax", ("input",), ("output",)
    attrs: ClassVar[Mapping[str, Any]] = {"axis": -1}

    def infer(self, case: Case) -> Signature:
        faults = Faults()
        rules.require_axis(case, "input")
        rules.require_dtype(case, faults, "input")
        faults.settle()
        return super().infer(case)

    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterator[Block]:
        x, dtype, (axis, per_row, _) = inputs["input"], case.inputs["input"].dtype, shapes(case)
        cuts = tiles(x.shape)

        def reduced(how: np.ufunc, start: float, values: Callable[[Tile], Array]) -> Array:
            result = np.full(per_row if cuts else (), start)
            partials = in_parallel(lambda tile: how.reduce(values(tile), axis, keepdims=True), cuts)
            for tile, partial in zip(cuts, partials, strict=True):
                how(part(result, tile), partial, out=part(result, tile))
            return result

        top = reduced(np.maximum, -np.inf, lambda tile: widen(x[tile]))
        total = reduced(np.add, 0.0, lambda tile: np.exp(widen(x[tile]) - part(top, tile)))

        def one(tile: Tile) -> Block:
            below = widen(x[tile]) - part(top, tile)
            y = np.exp(below) / part(total, tile)
            # An error in the exponent is a relative one in y: from rounding x − max in the tensor's type, and from
            # scaling x and max by log2(e) in float32.
            exponent = 2 * roundoff(dtype) * np.minimum(-below, 1e3) + 4 * roundoff("float32") * np.abs(part(top, tile))
            return Block("output", y, y * (2 * unit(dtype) + exponent) + step(dtype), tile)

        return in_parallel(one, cuts)

    def probe(self, case: Case, rng: np.random.Generator) -> Mapping[str, Pattern]:
        _, per_row, row = shapes(case)
        scale, offset = along(rng, row, spikes=False)
        if length := math.prod(row):  # a few places, both ends among them, hold much of the sum
            offset.reshape(-1)[[0, -1, *rng.integers(0, length, 3)]] = math.log(length)
        # Rows far from zero overflow, or vanish, unless their maximum is taken off first.
        shift = rng.choice(np.array([0, 0, 100, -120], np.float32), per_row)
        shift.reshape(-1)[-1:] = 100
        return {"input": Pattern(((scale, offset), (np.ones((), np.float32), shift)))}
