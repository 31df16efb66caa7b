"""Broadcast and strided tensors, reduced to as few dimensions as describe them all."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import benchkit


@dataclass(frozen=True)
class Axes:
    """At least one dimension, outermost first, and each tensor's strides along them in elements."""

    shape: tuple[int, ...]
    strides: Mapping[str, tuple[int, ...]]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def coalesce(layouts: Mapping[str, benchkit.Layout], full: tuple[int, ...], axes: Iterable[int]) -> Axes:
    """Some axes of the shape that the tensors broadcast to. Neighbours merge where they do in every tensor."""

    def stride(layout: benchkit.Layout, axis: int) -> int:
        own = axis - len(full) + len(layout.shape)
        return layout.strides[own] if own >= 0 and layout.shape[own] != 1 else 0

    merged: list[tuple[int, list[int]]] = []
    for axis in (axis for axis in axes if full[axis] != 1):
        length, steps = full[axis], [stride(layout, axis) for layout in layouts.values()]
        if merged and merged[-1][1] == [step * length for step in steps]:
            length *= merged.pop()[0]
        merged.append((length, steps))
    merged = merged or [(1, [1] * len(layouts))]
    strides = {name: tuple(steps[index] for _, steps in merged) for index, name in enumerate(layouts)}
    return Axes(tuple(length for length, _ in merged), strides)


def elementwise(call: benchkit.Call) -> Axes:
    """All of an elementwise call's tensors, under the op's names. The output is dense."""
    full = call.layouts[next(iter(call.outputs))].shape
    return coalesce(call.layouts, full, range(len(full)))
