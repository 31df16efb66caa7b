"""Timed launches are checked too: a kernel must do all of its work on every launch, whatever it has seen before."""

import random
import statistics
import time
from collections.abc import Sequence

from benchkit.engine.check import Check
from benchkit.engine.entrant import Entrant
from benchkit.engine.fault import Fault
from benchkit.engine.lab import START_LIMIT
from benchkit.engine.sampling import Series
from benchkit.results.stats import SAME_WORKER, ratio_of

MAX_REPEATS, LEAST_REPEATS, FEWEST_REPEATS, LEAST_SECONDS = 200, 8, 2, 0.3
NOVELTY_ROUNDS, SUSPECT, BLATANT, CLOCK_SLACK = 15, 1.25, 3.0, 2e-6
# On fewer elements a processor learns the branches of repeated values, which is no fault of the kernel's.
LEARNABLE = 1 << 17
# What a lone launch may cost beyond one in a batch: a factor for cold caches, and seconds for the round trip.
LONE_FACTOR, LONE_DIRECT, LONE_THROUGH_DRIVER = 10, 2e-4, 5e-3


def late_samples(check: Check, entrant: Entrant, shared: bool, timed: Series) -> None:
    """The probe, met in the course of timing."""
    if first := check.on_probe(entrant, shared, timed.cold):
        repeat(check, entrant, first.fingerprint, timed.n)
    if entrant.ok:
        on_new_values(entrant, timed)


def repeat(check: Check, entrant: Entrant, right: int, batch: int) -> None:
    """A batch like the timed ones, then launch after launch, all into poison.

    Bits that the judge has passed once need no second look.
    """
    spent, passed, probe = 0.0, {right}, check.setting.probe
    for count in range(MAX_REPEATS + 1):
        start = time.monotonic()
        if not (checked := check.launch(entrant, probe, poison=True, n=1 if count else batch)):
            return
        if checked.fingerprint not in passed and (verdict := check.verdict(entrant, probe)).kind:
            entrant.fail(Fault("wrong", f"{verdict.kind} on some launches only: {verdict.where}"))
            return
        passed.add(checked.fingerprint)
        spent += time.monotonic() - start if count else 0  # a long batch must not use up the lone launches' time
        least = FEWEST_REPEATS if spent > LEAST_SECONDS else LEAST_REPEATS
        if spent > check.setting.options.max_time / 4 and count >= least:
            return


def on_new_values(entrant: Entrant, timed: Series) -> None:
    """Single launches on the values that were timed, paired with ones on like values that it has never seen.

    Noise only ever adds time, so the fastest of each is compared.
    """
    setting, on_cpu = entrant.setting, entrant.contender.seat.info.kind == "cpu"
    # On a GPU the host's round trip would drown a short kernel.
    by_device = timed.on_gpu and timed.clock == "device"
    usual, tick = statistics.median(timed.times() if by_device else timed.host), timed.tick * by_device
    lone = LONE_FACTOR * usual + 2 * tick + (LONE_DIRECT if on_cpu or by_device else LONE_THROUGH_DRIVER)
    new: list[float] = []
    seen: list[float] = []
    for count in range(1, NOVELTY_ROUNDS + 1):
        if not (pair := entrant.turn("new_and_seen", setting.inputs, random.getrandbits(40), timed.cold)):
            return
        entrant.left += entrant.last_turn  # this test is ours, and must not run a slow kernel out of time
        for times, sample in zip((new, seen), pair, strict=True):
            # A launch that is shorter than a tick may read as nothing.
            readable = by_device and (sample.device == 0 or timed.believes(sample))
            times.append(max(sample.device if readable else sample.host, tick, 1e-9))
        # One round settles it if the launch on seen values was not slowed by noise.
        settled = count >= 3 or min(seen) < 1.1 * usual
        if settled and min(new) <= SUSPECT * min(seen) + CLOCK_SLACK + tick and min(seen) <= lone:
            return
    if min(seen) > lone:
        entrant.fail(
            Fault("wrong", f"skips work within a batch: a lone launch takes {min(seen) / usual:,.0f}× as long")
        )
        return
    ratio = ratio_of(new, seen, SAME_WORKER + tick / min(seen))
    elements = max(layout.size for layout in setting.case.layouts.values())
    finding = f"{ratio.value:.1f}× slower on new inputs than on those that it was timed on"
    if ratio.low > (BLATANT if on_cpu and elements < LEARNABLE else SUSPECT * 0.95):
        entrant.fail(Fault("wrong", f"caches answers: {finding}"))
    elif ratio.low > 1:
        entrant.note(f"{finding}: a cache in the kernel, or the processor's branch prediction")


def after_timing(check: Check, sharing: Sequence[Entrant], batch: int) -> None:
    """Inputs and guards must have survived the timed launches of these entrants, who share a worker."""
    if not sharing or not (fault := damage(sharing[0])):
        return
    if len(sharing) == 1:
        sharing[0].fail(fault)
    for entrant in sharing:  # each in turn, on mended buffers, to find the culprit
        check.launch(entrant, check.setting.inputs, poison=True)
        entrant.turn("sample", batch, False, check.setting.inputs)
        if entrant.ok and (own := damage(entrant)):
            entrant.fail(own)
    if all(entrant.ok for entrant in sharing):
        for entrant in sharing:
            entrant.fail(Fault("error", f"one of the kernels timed together {fault}; run each alone"))
    check.setting.lab.benches[sharing[0].contender.worker].child.close()


def damage(entrant: Entrant) -> Fault | None:
    bench = entrant.setting.lab.benches[entrant.contender.worker]
    try:
        if bench.child.alive and bench.staged is entrant.setting:
            bench.child.call("verify", timeout=START_LIMIT)
    except Fault as fault:
        return fault
    return None
