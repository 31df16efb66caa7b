"""Gelu, exact or by its tanh approximation."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from benchkit.ops import rules
from benchkit.ops.base import Signature
from benchkit.ops.bounds import unit
from benchkit.ops.elementwise import Elementwise, flushed
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.layout import Array

REACH, PER_UNIT = 9, 512


@cache
def knots() -> tuple[Array, Array]:
    x = np.arange(-REACH * PER_UNIT, REACH * PER_UNIT + 1) / PER_UNIT
    return np.array([math.erfc(-v / math.sqrt(2)) / 2 for v in x]), np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def normal_cdf(x: Array) -> Array:
    """Φ(x) to 1e-13, by three Taylor terms from the nearest knot. NumPy has no erf."""
    inside = np.nan_to_num(x).clip(-REACH, REACH)
    nearest = np.rint(inside * PER_UNIT)
    at, index = nearest / PER_UNIT, nearest.astype(np.intp) + REACH * PER_UNIT
    d, (value, slope) = inside - at, (table[index] for table in knots())
    return np.where(x < -REACH, 0, value + slope * d * (1 + d * (d * (at * at - 1) / 6 - at / 2)))


class Gelu(Elementwise):
    name, inputs, outputs = "Gelu", ("X",), ("Y",)
    attrs: ClassVar[Mapping[str, Any]] = {"approximate": "none"}

    def infer(self, case: Case) -> Signature:
        faults = Faults()
        rules.require_attr(case, faults, "approximate", "none", "tanh")
        rules.require_dtype(case, faults, "X")
        faults.settle()
        return super().infer(case)

    def compute(self, case: Case, dtype: str, *values: Array) -> tuple[Array, Array]:
        (x,) = values
        if case.attrs["approximate"] == "tanh":
            y = x / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))
        else:
            y = x * normal_cdf(x)
        # For negative x, 1 + erf cancels and leaves an error in proportion to x, until erf is exactly −1.
        return y, unit(dtype) * (np.abs(y) + np.minimum(np.abs(x), 6) / 2) + flushed(x, dtype)
