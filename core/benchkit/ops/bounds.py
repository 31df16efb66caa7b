"""The pieces that error bounds are made of. docs/check.md derives them."""

from functools import cache

import numpy as np

from benchkit.spec.layout import FLOATS, Array, float_limits


@cache
def roundoff(dtype: str) -> float:
    return float(float_limits(dtype).eps) / 2


@cache
def smallest_normal(dtype: str) -> float:
    return float(float_limits(dtype).smallest_normal)


@cache
def step(dtype: str) -> float:
    """The least error that is always allowed. Types with float32's range may be computed flushed to zero."""
    return float(float_limits(dtype).smallest_subnormal) if dtype == "float16" else 4 * smallest_normal(dtype)


def unit(dtype: str) -> float:
    """k·u for an op of many steps: a 16-bit type is rounded a few times, while float32 also holds the sums."""
    return roundoff(dtype) * (3 if FLOATS[dtype] == 2 else 32)


def widen(array: Array) -> Array:
    return array.astype(np.float64)


def doubt(magnitude: Array, dtype: str, relative: float) -> Array:
    """How far off an input may be taken: by a share of itself, or wholly if a GPU may flush it to zero."""
    return np.where(magnitude < smallest_normal(dtype), magnitude, magnitude * relative)
