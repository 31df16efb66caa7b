"""The reference and bound that every normalisation shares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchkit.ops.base import Block
from benchkit.ops.bounds import doubt, step, unit, widen
from benchkit.spec.layout import Array
from benchkit.spec.tiles import Tile, in_parallel, part, tiles


@dataclass(frozen=True)
class Moments:
    mean: Array
    rstd: Array
    size: Array
    """rms(m), where m is the sum of the terms' magnitudes: what rounding errors in the statistics scale with."""


@dataclass(frozen=True)
class Norm:
    """act(gamma·(S − mean)·rstd + beta), where S is the sum of the terms. All arrays broadcast to `shape`."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    terms: Sequence[Array]
    gamma: Array
    beta: Array | None
    epsilon: float
    dtype: str
    """The type whose rounding the bound allows for."""
    centred: bool = True
    silu: bool = False

    def summed(self, tile: Tile, relative: float | None = None) -> tuple[Array, Array]:
        """S, and the terms' magnitudes, or with `relative` the doubt in them."""
        total = size = None
        for term in self.terms:
            value = widen(part(term, tile))
            magnitude = np.abs(value) if relative is None else doubt(np.abs(value), term.dtype.name, relative)
            total = value if total is None else np.add(total, value, out=total)
            size = magnitude if size is None else np.add(size, magnitude, out=size)
        assert total is not None and size is not None
        return total, size

    @cached_property
    def moments(self) -> Moments:
        # Sums are taken about each group's first value, so that a large mean does not cancel.
        first = tuple(slice(0, 1 if axis in self.axes else n) for axis, n in enumerate(self.shape))
        pivot = self.summed(first)[0] * self.centred
        letters = "abcdefghijklmnop"[: len(self.shape)]
        # NumPy is slow along a short last axis, so such an axis is summed last of all.
        short = len(self.axes) > 1 and self.axes[-1] == len(self.shape) - 1 and self.shape[-1] < 64
        early = self.axes[:-1] if short else self.axes
        kept = "".join(letter for axis, letter in enumerate(letters) if axis not in early)

        def sums(tile: Tile) -> tuple[Tile, list[Array]]:
            total, size = self.summed(tile)
            total -= part(pivot, tile).repeat(total.shape[-1] if short else 1, axis=-1)
            squares = (np.einsum(f"{letters},{letters}->{kept}", value, value) for value in (total, size))
            partial = (np.expand_dims(value, early) for value in (total.sum(early), *squares))
            return tile, [value.sum(-1, keepdims=True) if short else value for value in partial]

        totals = np.zeros((3, *pivot.shape))
        for tile, values in in_parallel(sums, tiles(self.shape)):
            for total, value in zip(totals, values, strict=True):
                part(total, tile)[...] += value
        shift, square, size = totals / math.prod(self.shape[axis] for axis in self.axes)
        shift = shift if self.centred else np.zeros_like(shift)
        return Moments(pivot + shift, (np.maximum(square - shift**2, 0) + self.epsilon) ** -0.5, np.sqrt(size))

    def blocks(self, output: str, sum_output: str | None = None) -> Iterator[Block]:
        moments, k, floor = self.moments, unit(self.dtype), step(self.dtype)

        def one(tile: Tile) -> list[Block]:
            total, slack = self.summed(tile, k)
            gain = widen(part(self.gamma, tile)) * part(moments.rstd, tile)
            beta = 0.0 if self.beta is None else widen(part(self.beta, tile))
            z = total * gain
            z += beta - part(moments.mean, tile) * gain
            allowed = np.abs(z)
            allowed *= k
            gain = np.abs(gain)
            allowed += gain * slack
            allowed += k * (gain * part(moments.size, tile) * self.centred + np.abs(beta)) + floor
            if self.silu:
                z /= 1 + np.exp(-z)
            blocks = [Block(output, z, allowed, tile, self.shape)]
            if sum_output:
                blocks.append(Block(sum_output, total, slack + floor, tile, self.shape))
            return blocks

        for blocks in in_parallel(one, tiles(self.shape)):
            yield from blocks
