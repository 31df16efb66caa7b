"""Ops that are known only by a function. The bound comes from that function's own error."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np

from benchkit.ops.base import Block, Op
from benchkit.ops.bounds import roundoff, step, widen
from benchkit.spec.case import Case
from benchkit.spec.layout import FLOATS, Array
from benchkit.spec.tiles import box, part, tiles

OWN, TYPICAL_16, TYPICAL_32 = 4, 12, 32
FEW, NUDGES = 64, 3


class EmpiricalOp(Op):
    bound = "empirical"

    @abstractmethod
    def evaluate(self, case: Case, inputs: Mapping[str, Array], wide: bool) -> Mapping[str, Array]:
        """Every output, and the new value of every input in `case.mutates`. `inputs` are read-only.

        With `wide`, floating-point inputs are float64 and all arithmetic should be too.
        """

    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterator[Block]:
        floats = [name for name, array in inputs.items() if array.dtype.name in FLOATS]
        wide = {**inputs, **{name: widen(inputs[name]) for name in floats}}
        exact, working = self.evaluate(case, wide, True), self.evaluate(case, inputs, False)

        # A handful of errors may all be small by luck. How far an input's last bit moves the result is steadier.
        few = [name for name, t in case.judged.items() if t.dtype in FLOATS and 0 < t.size < FEW]
        rng, nudged = np.random.default_rng(0), []
        for _ in range(NUDGES if few and any(inputs[name].size >= FEW for name in floats) else 0):
            factors = {name: 1 + roundoff("float32") * rng.uniform(-1, 1, inputs[name].shape) for name in floats}
            nudged.append(self.evaluate(case, wide | {n: np.asarray(wide[n] * f) for n, f in factors.items()}, True))

        for name, layout in case.judged.items():
            wanted, own = np.asarray(exact[name]), np.asarray(working[name])
            if wanted.shape != layout.shape or own.shape != layout.shape:
                raise ValueError(f"{name} has shape {list(wanted.shape)} on these values, not {list(layout.shape)}")
            if layout.dtype not in FLOATS:  # exact, except where rounding tips the function itself over
                yield Block(name, wanted, np.abs(widen(own) - widen(wanted)) if (own != wanted).any() else 0.0)
            elif layout.size:
                sway = max((rms(error(other[name], wanted)) for other in nudged if name in few), default=0.0)
                yield from blocks(name, layout.dtype, wanted, error(own, wanted), sway)


def error(got: Array, wanted: Array) -> Array:
    """Where the function overflows at working precision, that earns a kernel nothing."""
    return np.asarray(np.nan_to_num(np.abs(widen(np.asarray(got)) - wanted), nan=0, posinf=0))


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def blocks(name: str, dtype: str, wanted: Array, errors: Array, sway: float) -> Iterator[Block]:
    typical = np.asarray(max(rms(errors), sway))
    if errors.ndim > 1 and errors.shape[-1] >= 16:  # rows may differ in scale
        typical = np.maximum(typical, np.sqrt(np.mean(np.square(errors), -1, keepdims=True)))
    # With 16 bits the last rounding dominates. With more, the order of the sums does, and that varies more.
    typical = np.asarray(typical * (TYPICAL_16 if FLOATS[dtype] == 2 else TYPICAL_32) + step(dtype))
    for tile in tiles(wanted.shape):
        values = widen(box(wanted, tile))
        yield Block(
            name, values, OWN * (roundoff(dtype) * np.abs(values) + box(errors, tile)) + part(typical, tile), tile
        )
