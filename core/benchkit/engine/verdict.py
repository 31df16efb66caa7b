"""Compares outputs with the reference, and names the kind of fault when they differ."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from benchkit.engine.fault import Fault
from benchkit.engine.sheets import POISON
from benchkit.ops.base import Block
from benchkit.ops.bounds import roundoff, smallest_normal
from benchkit.spec.case import Case
from benchkit.spec.layout import FLOATS, Array, float_limits
from benchkit.spec.synth import given_array
from benchkit.spec.tiles import box

TINY = 1e-300


@dataclass(frozen=True)
class Verdict:
    worst: float
    """The largest error, as a share of what is allowed."""
    kind: str | None = None
    """What is wrong, if anything is."""
    where: str = ""
    notes: tuple[str, ...] = ()


@dataclass
class Tally:
    """What has been seen of one output."""

    name: str
    array: Array
    seen: int = 0
    bad: int = 0
    unwritten: int = 0
    not_finite: int = 0
    gross: int = 0
    worst: float = 0.0
    example: str = ""
    zeros_fail: bool = False
    nonzero: bool = False
    width: float | None = None
    """The bound as a share of the values, in the first block."""
    fit: Array = field(default_factory=lambda: np.zeros(4))
    """Σw², Σe·w, Σe² and the count, with error e and wanted w in units of the bound: for got ≈ c·wanted."""

    def add(self, block: Block, got: Array, wanted: Array, allowed: Array, on_probe: bool, fit: bool) -> None:
        exact = wanted.dtype.kind in "biu" and got.dtype.kind in "biu" and not allowed.any()
        values = (got.view(np.uint8) if got.dtype == bool else got).astype(np.float64)
        ratio = np.where(got != wanted, 1.0, values - wanted) if exact else values - wanted
        ratio = np.abs(ratio) / np.maximum(allowed, TINY, dtype=np.float64)
        worst = float(ratio.max())
        if self.width is None and got.dtype.name in FLOATS:
            self.width = float(np.mean(allowed, dtype=np.float64) / np.abs(wanted).mean(dtype=np.float64))
        if not self.zeros_fail:
            flushable = smallest_normal(got.dtype.name) if got.dtype.name in FLOATS else 0
            self.zeros_fail = not (np.abs(wanted.astype(np.float64)) <= allowed + flushable).all()
            self.nonzero = self.nonzero or bool(wanted.any())
        if fit or not worst <= 1:
            usable = np.isfinite(ratio) & np.isfinite(wanted / allowed)
            w, e = (wanted / allowed)[usable].astype(np.float64), ((values - wanted) / allowed)[usable]
            self.fit += [(w * w).sum(), (e * w).sum(), (e * e).sum(), w.size]
        if not worst <= 1:
            poisoned = (np.ascontiguousarray(got)[..., None].view(np.uint8) == POISON).all(-1)
            ratio = np.where(self.excused(values, wanted, allowed, on_probe) & ~poisoned, 0, ratio)
            ratio[np.isnan(ratio)] = np.inf
            bad, worst = ratio > 1, float(ratio.max())
            self.bad += int(bad.sum())
            self.unwritten += int((bad & poisoned).sum())
            self.not_finite += int((bad & ~np.isfinite(values)).sum())
            typical = np.sqrt(np.nanmean(np.square(wanted, dtype=np.float64)))
            self.gross += int((bad & (np.abs(values - wanted) > 0.05 * (typical + np.abs(wanted)))).sum())
            if worst > max(self.worst, 1):
                at = np.unravel_index(ratio.argmax(), ratio.shape)
                limit = np.broadcast_to(allowed, ratio.shape)[at]
                self.example = (
                    f"{self.index(block, at)}: got {values[at]:.7g}, wanted {wanted[at]:.7g}, allowed ±{limit:.2g}"
                )
        self.worst = max(self.worst, worst)

    def excused(self, got: Array, wanted: Array, allowed: Array, on_probe: bool) -> Array:
        """Elements that are right although their difference is too large, or not a number."""
        same: Array = (np.isinf(wanted) & (got == wanted)) | (np.isnan(wanted) & np.isnan(got))
        dtype = self.array.dtype.name
        if dtype not in FLOATS:
            return same
        limit, size = float(float_limits(dtype).max), np.abs(wanted)
        beyond = np.isfinite(wanted) & (size - allowed > limit)
        if beyond.any() and not on_probe:
            raise Fault("bad", f"the reference for {self.name} reaches {size[beyond].max():.4g}, overflowing {dtype}")
        flushed = (got == 0) & (size - allowed < smallest_normal(dtype))
        return same | flushed | beyond | ((size + allowed > limit) & (got == np.sign(wanted) * np.inf))  # type: ignore[no-any-return]

    def index(self, block: Block, at: tuple[np.intp, ...]) -> list[int]:
        if not self.array.ndim:
            return []
        shape = block.shape or self.array.shape
        cuts = (*block.where, *[slice(None)] * (len(shape) - len(block.where)))
        place = [range(n)[cut][i] for n, cut, i in zip(shape, cuts, at, strict=True)]
        return [int(i) for i in np.unravel_index(np.ravel_multi_index(place, shape), self.array.shape)]

    @property
    def scale_error(self) -> float:
        return float(self.fit[1] / self.fit[0]) if self.fit[0] else 0.0

    def biased(self) -> bool:
        """bfloat16's bound per element is wider than 1%, but rounding does not push every element one way."""
        weight, cross, squares, count = self.fit
        if count < 64 or not weight:
            return False
        standard_error = math.sqrt(max(0, squares - self.scale_error * cross) / count / weight)
        return abs(self.scale_error) > 2 * roundoff("bfloat16") + 4 * standard_error

    def kind(self) -> str:
        _, cross, squares, count = self.fit
        if self.unwritten == self.seen:
            return "wrote nothing"
        if self.unwritten:
            return "stopped early, or skipped elements"
        if self.not_finite:
            return "wrote NaN or infinity"
        if count > 8 and (self.scale_error * cross > 0.9 * squares or not self.bad):
            if self.scale_error < -0.999:
                return "wrote zeros" if self.scale_error > -1.001 else "computes something else"
            return f"values are {abs(self.scale_error) * 100:.3g}% too {'large' if self.scale_error > 0 else 'small'}"
        return "computes something else" if self.gross else "loses precision"


def compare(
    case: Case,
    blocks: Iterable[Block],
    outputs: Mapping[str, Array],
    on_probe: bool,
    tolerance: Mapping[str, float] | None,
) -> Verdict:
    tallies = {name: Tally(name, array) for name, array in outputs.items()}
    asked = {name: asked for name, asked in case.asked.items() if asked.given and not on_probe}
    given = {name: given_array(a.given, outputs[name].shape) for name, a in asked.items() if a.given}
    against_given = {name: Tally(name, outputs[name]) for name in given}
    biasable = {name for name in outputs if on_probe and not tolerance and outputs[name].dtype.name == "bfloat16"}
    for block in blocks:
        if block.output not in tallies:
            continue
        got = cut(outputs[block.output], block)
        wanted = np.broadcast_to(block.wanted, got.shape)
        allowed = np.asarray(tolerance["atol"] + tolerance["rtol"] * np.abs(wanted) if tolerance else block.allowed)
        tallies[block.output].seen += got.size
        if not got.size:
            continue
        tallies[block.output].add(block, got, wanted, allowed, on_probe, block.output in biasable)
        if block.output in given:
            listed, spec = cut(given[block.output], block).astype(np.float64), asked[block.output]
            stated = spec.atol is not None or spec.rtol is not None
            within = (spec.atol or 0) + (spec.rtol or 0) * np.abs(listed) if stated else 2 * allowed
            require_agreement(against_given[block.output], block, listed, wanted, within + allowed * stated)
            against_given[block.output].add(block, got, listed, within, False, False)

    for tally in tallies.values():
        if tally.seen != tally.array.size:
            raise RuntimeError(f"its blocks cover {tally.seen} of the {tally.array.size} elements of {tally.name}")
    worst = max((tally.worst for tally in tallies.values()), default=0.0)
    for tally in [*tallies.values(), *against_given.values()]:
        if tally.bad:
            kind = tally.kind() if tally is tallies[tally.name] else "misses the values that the spec gives"
            where = f"{tally.bad:,} of {tally.array.size:,} elements of {tally.name} are off, worst at {tally.example}"
            return Verdict(worst, kind, where)
        if tally.name in biasable and tally.biased():
            return Verdict(worst, tally.kind(), f"{tally.name} is biased by more than rounding can explain")
    loose = [tally.name for tally in tallies.values() if tally.nonzero and not tally.zeros_fail]
    inputs = "the probe" if on_probe else "the spec's inputs"
    notes = [f"on {inputs} the bound is so wide that zeros would pass for {name}" for name in loose]
    for tally in tallies.values() if case.definition and not (on_probe or tolerance) else ():
        if (
            tally.zeros_fail
            and tally.width
            and math.inf > tally.width > max(0.02, 40 * roundoff(tally.array.dtype.name))
        ):
            notes.append(
                f"the reference is imprecise at this type, so {tally.name} may be off by about {tally.width:.0%}"
            )
    return Verdict(worst, notes=tuple(notes))


def cut(array: Array, block: Block) -> Array:
    return np.atleast_1d(box(array if block.shape is None else array.reshape(block.shape), block.where))


def require_agreement(tally: Tally, block: Block, listed: Array, wanted: Array, within: Array) -> None:
    off = ~((np.abs(listed - wanted) <= within) | (listed == wanted) | (np.isnan(listed) & np.isnan(wanted)))
    if off.any():
        at = np.unravel_index(off.argmax(), off.shape)
        raise Fault(
            "bad",
            f"outputs.{tally.name}: the spec gives {listed[at]:.7g} at {tally.index(block, at)}, "
            f"but the reference is {wanted[at]:.7g}",
        )
