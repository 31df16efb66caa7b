"""Holds a device's wait and clocks against the worker's own clock. This runs in the worker."""

import time
from collections.abc import Callable

from benchkit.engine.fault import Fault
from benchkit.plugin.types import Sample

ENOUGH, ROUNDS, SLACK, LEAST_SHARE = 0.05, 5, 2e-3, 0.05


def examine(run: Callable[[int], Sample], read: Callable[[], object], max_batch: int) -> None:
    """Each test takes the round that was kindest to the device, so that noise cannot fail it."""

    def round_of(n: int) -> tuple[Sample, float, float]:
        start = time.perf_counter()
        sample = run(n)
        returned = time.perf_counter()
        read()  # which has to wait for any work that is left
        late = time.perf_counter()
        read()
        return sample, returned - start, (late - returned) - (time.perf_counter() - late)

    n = 1
    while sum(round_of(n)[1:]) < ENOUGH and n < max_batch:
        n = min(4 * n, max_batch)
    rounds = [round_of(n) for _ in range(ROUNDS)]
    sample, _, pending = min(rounds, key=lambda taken: taken[2])
    if pending > SLACK + sample.host / 4:
        raise Fault("wrong", f"the device's wait does not wait: {pending * 1e3:.0f} ms of work was left after run()")
    require_seconds("host", [sample.host / wall for sample, wall, _ in rounds])
    require_seconds("device", [sample.device / sample.host for sample, _, _ in rounds if sample.device is not None])


def require_seconds(clock: str, shares: list[float]) -> None:
    if shares and (min(shares) > 1.1 or max(shares) < LEAST_SHARE):
        raise Fault(
            "wrong", f"the {clock} clock is in the wrong unit: it reads {max(shares):.3g}× the time that passed"
        )
