"""The probe: inputs from a fresh seed, on which no part of a tensor stands for the whole."""

import math
from dataclasses import dataclass, replace

import numpy as np

from benchkit.spec import synth
from benchkit.spec.case import Drawn, Given
from benchkit.spec.layout import FLOATS, Array, dense_strides
from benchkit.spec.tiles import Tile, box, for_each, part, tiles


@dataclass(frozen=True)
class Pattern:
    """N(0,1), then times a scale plus an offset for each layer in turn. Layers broadcast against the tensor."""

    layers: tuple[tuple[Array, Array], ...] = ()
    heavy: bool = False
    """Cube the normal values first, for tails out to ±125 and many values near zero."""

    @classmethod
    def around(cls, offset: float, scale: float) -> "Pattern":
        return cls(((np.array(scale, np.float32), np.array(offset, np.float32)),))


def between(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """A layer that gives each group its own scale and mean."""
    scale = 2 ** rng.uniform(-2, 1, shape)
    return scale.astype(np.float32), (scale * rng.standard_normal(shape).clip(-2, 2)).astype(np.float32)


def along(rng: np.random.Generator, shape: tuple[int, ...], spikes: bool = True) -> tuple[Array, Array]:
    """A layer for the reduced axes: irregular stretches, and a few places far larger than the rest.

    Each spike holds some percent of the variance, and both ends have one, so that no reduction can skip them.
    """
    length = math.prod(shape)
    edges = np.sort(rng.integers(0, length + 1, 11))
    widths = np.diff(edges, prepend=0, append=length)
    scale = np.repeat(2 ** rng.uniform(-1.5, 0.5, 12).astype(np.float32), widths)
    offset = np.repeat(rng.uniform(-1, 1, 12).astype(np.float32), widths)
    if spikes and length > 8:
        scale[[0, -1, *rng.integers(0, length, 3)]] = min(max(3, math.sqrt(0.05 * length)), 500)
    return scale.reshape(shape), offset.reshape(shape)


def paint(tensor: Array, pattern: Pattern, seed: int) -> None:
    strides = dense_strides(tensor.shape)

    def one(tile: Tile) -> None:
        target = box(tensor, tile)
        start = sum(cut.start * step for cut, step in zip(tile, strides, strict=True))
        values = synth.normal(seed, start, target.size).reshape(target.shape)
        if pattern.heavy:
            values *= values * values
        for scale, offset in pattern.layers:
            values *= part(scale, tile)
            values += part(offset, tile)
        target[...] = values

    if tensor.flags.c_contiguous:
        for_each(one, tiles(tensor.shape))
    else:  # a strided tensor may overlap itself, and must still come out the same for one seed
        for tile in tiles(tensor.shape):
            one(tile)


def redraw(storage: Array, source: Drawn | Given, rng: np.random.Generator) -> None:
    """Changes the spec's values in place, staying in their domain, of which nothing else is known."""
    is_float = storage.dtype.name in FLOATS
    if isinstance(source, Given) or source.dist == "constant":
        if is_float:  # one factor keeps signs, symmetry and zeros
            storage[...] = storage.astype(np.float64) * rng.uniform(0.5, 0.9)
        return
    stretches = 7 if is_float and source.dist != "integers" and storage.size > 64 else 1
    edges = [0, *np.sort(rng.integers(0, storage.size + 1, stretches - 1)), storage.size]
    for start, stop in zip(edges[:-1], edges[1:], strict=True):  # noqa: RUF007
        scale = source.scale * rng.uniform(0.25, 1) if stretches > 1 else source.scale
        synth.fill(storage[start:stop], replace(source, seed=int(rng.integers(2**63)), scale=scale))
