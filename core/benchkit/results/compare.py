"""Whether a kernel got slower: between two runs, or against a baseline within one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal

from benchkit.results.record import Record
from benchkit.results.stats import Estimate

Verdict = Literal["slower", "faster", "same", "inconclusive"]

DEFAULT_THRESHOLD = 0.10
# One run's samples understate how far runs differ. These are added: with a copy to correct by, and without.
BETWEEN_RUNS, UNCORRECTED = 0.05, 0.25
# Past this, a kernel and a copy that slowed together may share a cause, such as a driver.
MOST_DRIFT = math.log(1.6)
NEW_SINCE = "is new since"
"""In the note of a kernel that the other revision lacks."""


@dataclass(frozen=True)
class Row:
    old: Record
    new: Record
    verdict: Verdict
    raw: Estimate
    """New time over old."""
    corrected: Estimate | None = None
    """The same, with each time taken relative to the copy that was interleaved with it."""


@dataclass
class Comparison:
    threshold: float
    rows: list[Row] = field(default_factory=list)
    broken: list[Record] = field(default_factory=list)
    """Were ok, and now fail or are declined."""
    fixed: list[Record] = field(default_factory=list)
    changed: list[Record] = field(default_factory=list)
    """Of the same name, but other work, clock or cache."""
    vanished: list[Record] = field(default_factory=list)
    added: list[Record] = field(default_factory=list)
    unpaired: list[Record] = field(default_factory=list)
    """Timed, but their baseline was not."""
    mode_changed: bool = False
    """Some kernel did the same work, and was timed by another clock or with another cache."""
    warnings: dict[str, None] = field(default_factory=dict)

    def count(self, verdict: Verdict) -> int:
        return sum(row.verdict == verdict for row in self.rows)

    def trips(self, strict: bool) -> bool:
        unknown = self.count("inconclusive") or self.unpaired or self.mode_changed
        return bool(self.broken or self.count("slower") or (strict and unknown))


def decide(ratios: Sequence[Estimate], threshold: float, margin: float, cases: int) -> Verdict:
    """Every ratio must show a change for it to count. The last is the best informed, and may show sameness."""
    # With many cases, some would leave a plain 95% interval by chance.
    widen = NormalDist().inv_cdf(1 - 0.025 / cases) / NormalDist().inv_cdf(0.975)
    limit = math.log1p(threshold)
    for sign, verdict in ((1, "slower"), (-1, "faster")):
        if all(sign * math.log(r.value) > max(limit, widen * r.reach(-sign) + margin) for r in ratios):
            return verdict  # type: ignore[return-value]
    changes, best = [math.log(ratio.value) for ratio in ratios], ratios[-1]
    bounded = any(change + r.reach(1) <= limit and r.spread <= limit for change, r in zip(changes, ratios, strict=True))
    plausible = abs(changes[-1]) <= limit and best.spread <= 2 * limit and abs(changes[0]) <= max(limit, MOST_DRIFT)
    return "same" if bounded and plausible else "inconclusive"


def quotient(new: Estimate, old: Estimate) -> Estimate:
    value, half = new.value / old.value, min(20, math.hypot(new.spread, old.spread))
    return Estimate(value, value * math.exp(-half), value * math.exp(half))


def time_of(record: Record) -> Estimate:
    assert record.median
    return Estimate(record.median, *(record.interval or (record.median, record.median)))


def over_copy(old: Record, new: Record) -> Estimate | None:
    if not (old.roof and new.roof) or old.roof.version != new.roof.version:
        return None
    return quotient(*(Estimate(roof.ratio, roof.low, roof.high) for roof in (new.roof, old.roof)))


def matched(
    old: Sequence[Record], new: Sequence[Record]
) -> tuple[list[tuple[Record, Record]], list[Record], list[Record]]:
    """Pairs, and what is left of each side. A renamed case still pairs, but names settle it among equal cases."""
    pairs = []
    for with_name in (True, False):
        waiting = {(record.case * with_name, record.identity): record for record in old}
        found = [(waiting.pop((record.case * with_name, record.identity), None), record) for record in new]
        pairs += [(before, after) for before, after in found if before]
        taken = {id(before) for before, _ in found}
        old, new = [r for r in old if id(r) not in taken], [after for before, after in found if not before]
    return pairs, list(old), list(new)


def between_runs(old: Sequence[Record], new: Sequence[Record], threshold: float) -> Comparison:
    result = Comparison(threshold)
    pairs, gone, come = matched(*([r for r in records if not r.revision] for records in (old, new)))
    gone_names, come_names = ({(r.case, r.contender, r.device.name) for r in side} for side in (gone, come))
    for record in come:
        (result.changed if (record.case, record.contender, record.device.name) in gone_names else result.added).append(
            record
        )
    result.vanished = [r for r in gone if (r.case, r.contender, r.device.name) not in come_names]
    # A kernel that was removed leaves a record that says so, under another name.
    lost = {(r.case_digest, r.backend, r.device.name) for r in result.vanished if r.status == "ok"}
    result.broken = [
        r for r in result.added if r.kernel == "none" and (r.case_digest, r.backend, r.device.name) in lost
    ]
    were_ok = {(r.case, r.contender, r.device.name) for r in gone if r.status == "ok"}
    result.broken += [r for r in result.changed if r.status != "ok" and (r.case, r.contender, r.device.name) in were_ok]
    timed = []
    for before, after in pairs:
        if (before.status == "ok") != (after.status == "ok"):
            (result.broken if before.status == "ok" else result.fixed).append(after)
        elif before.median and after.median and (before.clock, before.cache) != (after.clock, after.cache):
            result.changed.append(after)
            result.mode_changed = True
            result.warnings["a change of clock or cache can hide a slowdown; --cache warm keeps runs alike"] = None
        elif before.median and after.median:
            timed.append((before, after))
        if before.tolerance != after.tolerance:
            result.warnings["the two runs were checked with different --rtol or --atol"] = None
        if before.device.driver != after.device.driver:
            result.warnings[
                f"{after.device.name}: the driver changed from {before.device.driver} to {after.device.driver}"
            ] = None
    for before, after in timed:
        raw, corrected = quotient(time_of(after), time_of(before)), over_copy(before, after)
        ratios, margin = ([raw, corrected], BETWEEN_RUNS) if corrected else ([raw], UNCORRECTED)
        result.rows.append(Row(before, after, decide(ratios, threshold, margin, len(timed)), raw, corrected))
        if not corrected:
            result.warnings["some results have no common copy to correct for drift by, so the margin is wider"] = None
    return result


def within_run(records: Sequence[Record], threshold: float) -> Comparison:
    """Each record against the baseline that it was interleaved with."""
    result = Comparison(threshold)
    passed = {(r.case, r.contender): r for r in records if r.status == "ok"}
    baselines = {record.baseline for record in records}
    cases = sum(bool(record.speedup) for record in records)
    for record in records:
        if speedup := record.speedup:
            ratio = Estimate(1 / speedup.value, 1 / speedup.high, 1 / speedup.low)
            baseline = passed.get((record.case, speedup.baseline), record)
            result.rows.append(Row(baseline, record, decide([ratio], threshold, 0, cases), ratio))
        elif record.status != "ok" and (record.case, record.baseline or "") in passed:
            result.broken.append(record)
        elif record.median and not record.revision and record.contender not in baselines and not is_new(record):
            result.unpaired.append(record)
    return result


def is_new(record: Record) -> bool:
    return any(f" {NEW_SINCE} " in note for note in record.notes)
