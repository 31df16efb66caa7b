"""Element types, and where a tensor's elements lie in memory."""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

FLOATS = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
INTEGERS = {f"{sign}int{8 * size}": size for sign in ("", "u") for size in (1, 2, 4, 8)}
ITEMSIZE = {**FLOATS, **INTEGERS, "bool": 1}


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import_module("ml_dtypes")  # which registers the name; it is slow to load
    return np.dtype(name)


def float_limits(name: str) -> Any:
    return (import_module("ml_dtypes") if name == "bfloat16" else np).finfo(name)


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Layout:
    """A tensor in a buffer. `strides` count elements; `offset` counts bytes and is a multiple of 256."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def itemsize(self) -> int:
        return ITEMSIZE[self.dtype]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Elements of storage from the first that the tensor reaches to the last."""
        return self.size and 1 + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))

    @property
    def nbytes(self) -> int:
        return self.span * self.itemsize

    @property
    def dense(self) -> bool:
        """Row-major, with no gaps and no repeats."""
        steps = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return self.size == 0 or all(n == 1 or step == plain for n, step, plain in steps)

    def array(self, buffer: Array) -> Array:
        """The tensor as a NumPy view of a buffer of bytes."""
        strides = [step * self.itemsize for step in self.strides]
        return np.ndarray(self.shape, numpy_dtype(self.dtype), buffer, self.offset, strides)
