"""Times the entrants that have passed so far, interleaved with each other and with the device's best copy."""

import random
import statistics
from collections.abc import Sequence
from dataclasses import asdict

from benchkit.engine import shortcuts, stopping
from benchkit.engine.check import Check
from benchkit.engine.entrant import Entrant
from benchkit.engine.lab import Bench
from benchkit.engine.sampling import Series, sample_in_turn, warm_up
from benchkit.plugin.types import Sample
from benchkit.results import stats
from benchkit.results.record import Roof, Speedup

LAUNCH_BOUND = 3.0
"""A time within this factor of an empty launch says more about launching than about the work."""


class Copy(Entrant):
    """The roof. It sits in the worker of the entrant that it escorts."""

    def __init__(self, escorted: Entrant, cold: bool) -> None:
        super().__init__(escorted.setting, escorted.contender, escorted.record.model_copy(deep=True))
        self.cold = cold

    def load(self, bench: Bench) -> None:
        pass

    def prepare(self, bench: Bench) -> None:
        asked = self.setting.case.moved
        self.name, self.moved, self.floor = self.charged(bench, "prepare_copy", self.slot, asked, self.cold)


def series_of(entrant: Entrant, cold: bool) -> Series:
    setting = entrant.setting
    abilities = setting.lab.benches[entrant.contender.worker].abilities
    entrant.phase = "time"
    entrant.left += 3 * setting.options.max_time + 1  # sampling that was asked for is not a hang

    def take(n: int, cold: bool) -> tuple[Sample, float] | None:
        sample = entrant.turn("sample", n, cold, setting.inputs)
        return sample and (sample, entrant.last_turn)

    return Series(
        take,
        cold=cold and abilities.flushes,
        tick=abilities.tick,
        max_batch=1 if setting.case.mutates else abilities.max_batch,  # its inputs are restored for each launch
        on_gpu=entrant.contender.seat.info.kind == "gpu",
        escort=isinstance(entrant, Copy),
    )


def wants_cold(entrant: Entrant) -> bool:
    cache = entrant.setting.options.cache
    return cache == "cold" if cache else entrant.contender.seat.info.kind == "gpu"


def measure(entrants: Sequence[Entrant], check: Check) -> None:
    series = {entrant: series_of(entrant, wants_cold(entrant)) for entrant in entrants}
    warm_up(list(series.values()), check.setting.options.max_time)
    copies: dict[str, tuple[Copy, Series]] = {}
    for entrant in entrants:
        if entrant.ok and str(entrant.contender.seat) not in copies:
            copy = Copy(entrant, series[entrant].cold)
            escort = series_of(copy, copy.cold)
            warm_up([escort], 0)
            copies[str(entrant.contender.seat)] = copy, escort
    everyone = [*series.values(), *(escort for _, escort in copies.values())]
    sample_in_turn(everyone, check.setting.options.max_time, random.Random())

    for worker in {entrant.contender.worker for entrant in entrants}:
        sharing = [entrant for entrant in entrants if entrant.contender.worker == worker]
        shortcuts.after_timing(check, [e for e in sharing if e.ok], max(series[e].n for e in sharing))
        for entrant in sharing:
            if entrant.ok:
                shortcuts.late_samples(check, entrant, len(sharing) > 1, series[entrant])

    passed = {entrant: taken for entrant, taken in series.items() if entrant.ok}
    for entrant, taken in passed.items():
        record_time(entrant, taken)
        record_roof(entrant, taken, *copies[str(entrant.contender.seat)])
        for baseline, against in passed.items():
            if baseline.contender == entrant.contender.baseline:
                record_speedup(entrant, taken, baseline, against)


def record_time(entrant: Entrant, taken: Series) -> None:
    record, median = entrant.record, stats.median_of(taken.times(), taken.grain())
    record.samples, record.iterations, record.grain = taken.times(), taken.n, taken.grain()
    record.median, record.interval = median.value, (median.low, median.high)
    record.clock, record.cache = taken.clock, "cold" if taken.cold else "warm"
    record.metrics = {kind: amount / median.value for kind, amount in entrant.setting.case.amounts.items()}
    entrant.note(*taken.notes)
    if wants_cold(entrant) and not taken.cold:
        entrant.note("timed warm: the device has no flush, or its clock is too coarse for one launch of the fastest")
    if median.spread > stopping.NOISY and record.grain > median.spread / 2:
        entrant.note("coarse: a sample lasts only a few ticks of the device's clock; --cache warm batches past them")
    elif median.spread > stopping.NOISY:
        entrant.note(f"noisy: the median is not known to {stopping.NOISY:.0%}; try a longer --max-time")


def record_roof(entrant: Entrant, taken: Series, copy: Copy, escort: Series) -> None:
    if not copy.ok or escort.cold != taken.cold:
        entrant.note(f"no roof: {copy.record.reason or 'the clock is too coarse for one cold copy of this size'}")
        return
    record = entrant.record
    ratio, copy_time = paired(taken, escort, 0), statistics.median(escort.times())
    record.roof = Roof(kernel=copy.name, time=copy_time, ratio=ratio.value, low=ratio.low, high=ratio.high)
    if copy_time >= LAUNCH_BOUND * copy.floor:
        record.roof_fraction = entrant.setting.case.moved / copy.moved / ratio.value
        if ratio.high < 0.95:
            entrant.note("exceeds the roof: faster than the best copy of the op's bytes; does it move them all?")
    elif statistics.median(taken.times()) < LAUNCH_BOUND * copy.floor:
        entrant.note("launch-bound: the time is mostly the cost of launching")
    else:
        entrant.note("no roof: a copy of this size is launch-bound")


def record_speedup(entrant: Entrant, taken: Series, baseline: Entrant, against: Series) -> None:
    clock = shared_clock(taken, against)
    margin = stats.SAME_WORKER if baseline.contender.worker == entrant.contender.worker else stats.OTHER_WORKER
    ratio = paired(against, taken, margin)
    entrant.record.speedup = Speedup(baseline=baseline.record.contender, clock=clock, **asdict(ratio))
    if taken.clock != against.clock:
        entrant.note("the speedup is by the host's clock, the only one that both sides have")
    if taken.cold != against.cold:
        entrant.note("the speedup sets a cold cache against a warm one; --cache makes them alike")


def paired(above: Series, below: Series, margin: float) -> stats.Estimate:
    clock = shared_clock(above, below)
    return stats.ratio_of(above.times(clock), below.times(clock), margin + above.grain(clock) + below.grain(clock))


def shared_clock(one: Series, other: Series) -> str:
    return "device" if one.clock == other.clock == "device" else "host"
