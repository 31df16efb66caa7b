"""When to stop warming up, how many launches to batch, and when to stop sampling. No device is involved."""

import math
import statistics
from collections.abc import Sequence

from benchkit.results.stats import median_of

MIN_SAMPLES, ENOUGH_SAMPLES, MAX_SAMPLES = 5, 30, 20_000
TIGHT, NOISY = 0.005, 0.03
SAMPLE_SECONDS, SAMPLE_TICKS, COLD_TICKS = 1e-3, 100, 10


def batch_for(seconds: float, n: int, tick: float, most: int) -> int:
    """The launches for a warm sample, given that `n` took `seconds`."""
    target = max(SAMPLE_SECONDS, SAMPLE_TICKS * tick)
    if seconds >= 0.7 * target:
        return n
    return min(most, 100 * n, math.ceil(n * target / max(seconds, tick, 1e-9)))


def alike(batches: Sequence[int]) -> list[int]:
    """Batches within a factor of two become equal, so that a sample's fixed cost weighs the same on each."""
    shared: dict[int, int] = {}
    largest = 0
    for n in sorted(set(batches), reverse=True):
        largest = largest if n <= largest <= 2 * n else n
        shared[n] = largest
    return [shared[n] for n in batches]


def is_warm(times: Sequence[float]) -> bool:
    """The last third of the samples is no faster than the third before it."""
    third = len(times) // 3
    return third >= 2 and statistics.median(times[-third:]) > 0.98 * statistics.median(times[-2 * third : -third])


def is_tight(times: Sequence[float]) -> bool:
    return len(times) >= ENOUGH_SAMPLES and median_of(times).spread <= TIGHT


def is_spent(count: int, seconds: float, max_time: float) -> bool:
    return count >= MAX_SAMPLES or (count >= MIN_SAMPLES and seconds >= max_time)
