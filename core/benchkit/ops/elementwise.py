"""Elementwise ops, with NumPy's broadcasting."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np

from benchkit.errors import BadInput
from benchkit.ops import rules
from benchkit.ops.base import Block, Op, Signature
from benchkit.ops.bounds import doubt, roundoff, step, widen
from benchkit.ops.probe import Pattern
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.layout import FLOATS, Array
from benchkit.spec.tiles import Tile, in_parallel, part, tiles


class Elementwise(Op):
    @abstractmethod
    def compute(self, case: Case, dtype: str, *values: Array) -> tuple[Array, Array]:
        """Wanted and allowed, from float64 values."""

    def infer(self, case: Case) -> Signature:
        faults = Faults()
        rules.require_dtype(case, faults, *self.inputs, among=tuple(FLOATS))
        faults.settle()
        shapes = {name: tensor.shape for name, tensor in case.inputs.items()}
        try:
            shape = np.broadcast_shapes(*shapes.values())
        except ValueError:
            listed = " and ".join(f"{name}.shape {list(shape)}" for name, shape in shapes.items())
            raise BadInput(f"inputs: {listed} do not broadcast") from None
        return {self.outputs[0]: (case.inputs[self.inputs[0]].dtype, shape)}

    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterator[Block]:
        ((name, output),) = case.outputs.items()

        def one(tile: Tile) -> Block:
            wanted, allowed = self.compute(case, output.dtype, *(widen(part(x, tile)) for x in inputs.values()))
            return Block(name, wanted, allowed + step(output.dtype), tile)

        return in_parallel(one, tiles(output.shape))

    def probe(self, case: Case, rng: np.random.Generator) -> Mapping[str, Pattern]:
        return dict.fromkeys(case.inputs, Pattern(heavy=True))


def flushed(value: Array, dtype: str) -> Array:
    return doubt(np.abs(value), dtype, 0.0)


class Add(Elementwise):
    name, inputs, outputs = "Add", ("A", "B"), ("C",)

    def compute(self, case: Case, dtype: str, *values: Array) -> tuple[Array, Array]:
        a, b = values
        total = a + b
        # One rounding, which may be toward zero.
        return total, 2 * roundoff(dtype) * np.abs(total) + flushed(a, dtype) + flushed(b, dtype)


class Mul(Elementwise):
    name, inputs, outputs = "Mul", ("A", "B"), ("C",)

    def compute(self, case: Case, dtype: str, *values: Array) -> tuple[Array, Array]:
        a, b = values
        product = a * b
        lost = flushed(a, dtype) * np.abs(b) + flushed(b, dtype) * np.abs(a)
        return product, 2 * roundoff(dtype) * np.abs(product) + lost
