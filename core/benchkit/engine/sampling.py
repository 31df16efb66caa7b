"""Takes the samples of several contenders in turn. It knows nothing of processes or devices."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from benchkit.engine import stopping
from benchkit.plugin.types import Sample

GPU_WARM_UP = 0.2


@dataclass(eq=False)
class Series:
    """One contender's samples, in seconds per launch. Those at one index come from one round."""

    take: Callable[[int, bool], tuple[Sample, float] | None]
    """Runs n launches, cold or warm, and also says how long the turn took. None once the contender has failed."""
    cold: bool = False
    tick: float = 0.0
    max_batch: int = 1
    on_gpu: bool = False
    escort: bool = False
    """It is sampled for as long as the others are, and never holds them up."""
    n: int = 1
    alive: bool = True
    spent: float = 0.0
    host: list[float] = field(default_factory=list)
    device: list[float | None] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)

    def sample(self) -> None:
        taken = self.take(self.n, self.cold) if self.alive else None
        if taken is None:
            self.alive = False
            return
        sample, seconds = taken
        self.spent += seconds
        self.host.append(max(sample.host, 1e-9) / self.n)
        credible = self.believes(sample)
        self.device.append(sample.device / self.n if sample.device and credible else None)
        self.notes |= dict.fromkeys(sample.notes)
        if sample.device and not credible:
            self.notes["the device's clock disagreed with the host's"] = None

    def believes(self, sample: Sample) -> bool:
        """A device cannot have worked for longer than the host waited."""
        return 0 < (sample.device or 0) <= 1.05 * sample.host + 2 * self.tick + 1e-5

    def restart(self) -> None:
        self.spent, self.host, self.device, self.notes = 0.0, [], [], {}

    @property
    def clock(self) -> str:
        return "device" if 10 * self.device.count(None) < len(self.device) else "host"

    def times(self, clock: str | None = None) -> list[float]:
        """A rare failed reading of the device's clock is replaced by the host's, which can only be longer."""
        if (clock or self.clock) == "host":
            return self.host
        return [device or host for device, host in zip(self.device, self.host, strict=True)]

    def grain(self, clock: str | None = None) -> float:
        """The share by which the clock's tick can shift the median, however many samples there are."""
        return 0.5 * self.tick / (self.n * statistics.median(self.times())) * ((clock or self.clock) == "device")

    def calibrate(self) -> None:
        self.sample()
        if self.alive and self.cold:
            if (self.device[-1] or self.host[-1]) >= stopping.COLD_TICKS * self.tick:
                return
            self.cold = False
        while self.alive:
            seconds = (self.device[-1] or self.host[-1]) * self.n
            n, self.n = self.n, stopping.batch_for(seconds, self.n, self.tick, self.max_batch)
            if n == self.n:
                return
            self.sample()

    def warm_up(self, max_time: float) -> None:
        # A GPU's clocks take a while to rise, and look steady before they do.
        least = GPU_WARM_UP if self.on_gpu else 0.0
        self.restart()
        while self.alive and self.spent < max(least, max_time / 2):
            self.sample()
            if self.spent >= least and stopping.is_warm(self.times()):
                return


def warm_up(rivals: Sequence[Series], max_time: float) -> None:
    """If one is too quick to be timed cold, none is, or the quick one would gain by its warm cache."""
    meant_cold = [series for series in rivals if series.cold]
    for series in rivals:
        series.calibrate()
        series.warm_up(max_time)
        series.calibrate()
    if not all(series.cold for series in meant_cold):
        for series in meant_cold:
            series.cold = False
            series.calibrate()


def sample_in_turn(everyone: Sequence[Series], max_time: float, rng: random.Random) -> None:
    """Samples in shuffled rounds until every median is tight or its time is spent."""
    batched = [series for series in everyone if not series.cold and series.max_batch > 1]
    for series, n in zip(batched, stopping.alike([series.n for series in batched]), strict=True):
        series.n = min(n, series.max_batch)
    for series in everyone:
        series.restart()

    # Looks are spaced out, since each is a chance to stop on a lucky streak. None looks at a ratio.
    rounds, next_look = 0, stopping.ENOUGH_SAMPLES
    while running := [
        s for s in everyone if s.alive and not s.escort and not stopping.is_spent(len(s.host), s.spent, max_time)
    ]:
        if rounds >= next_look:
            if all(s.spent >= min(0.1, max_time) and stopping.is_tight(s.times()) for s in running):
                return
            next_look = int(rounds * rng.uniform(1.2, 1.5))
        running += [series for series in everyone if series.escort]
        for series in rng.sample(running, len(running)):
            series.sample()
        rounds += 1
