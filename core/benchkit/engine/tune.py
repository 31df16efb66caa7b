"""Tuning: short trials of many configs, then a full one of the few best."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchkit.engine import search
from benchkit.engine.contender import Contender
from benchkit.engine.options import Options
from benchkit.results.record import Record, Tuning
from benchkit.results.stats import SAME_WORKER, ratio_of
from benchkit.spec.case import Case

FINALISTS, SCREENING_SHARE = 4, 0.1

Trial = Callable[[Sequence[Contender], Options], list[Record]]


def tune(case: Case, contender: Contender, options: Options, trial: Trial) -> list[Record]:
    """A record for each config that was tried. The winner's `tuning` says so."""
    if contender.seat.info.kind == "emulator":
        contender = replace(contender, declined="an emulator is never timed, so it cannot be tuned")
    space = {
        name: list({repr(value): value for value in case.tunables.get(name, values)}.values())
        for name, values in contender.kernel.tunables.items()
        if name not in options.tunables and not contender.declined
    }
    default, rng = dict(contender.config), random.Random(case.digest)

    def run(configs: Sequence[search.Config], max_time: float) -> list[Record]:
        baseline = replace(contender, choice="set", baseline=None)
        entrants = [baseline if c == default else replace(baseline, config=c, baseline=baseline) for c in configs]
        return trial(entrants, replace(options, max_time=max_time))

    records: list[Record] = []
    ranked: list[tuple[float, search.Config]] = []
    batch = search.opening(space, default, options.budget, rng)
    if len(batch) <= FINALISTS and search.size(space) <= options.budget:
        ranked, batch = [(0.0, config) for config in batch], []
    while batch:
        # The best so far runs again beside each batch, so that the machine's drift between batches cancels.
        found = run([config for _, config in ranked[:1]] + batch, options.max_time * SCREENING_SHARE)
        scale = ranked[0][0] / found[0].median if ranked and found[0].median else 1.0
        records += (fresh := found[-len(batch) :])
        ranked += [(record.median * scale, record.config) for record in fresh if record.median]
        ranked.sort(key=lambda entry: entry[0])
        tried = [record.config for record in records]
        batch = search.following(space, ranked[0][1] if ranked else default, tried, options.budget, rng)

    waiting, final = [config for _, config in ranked], list[Record]()
    while waiting and not any(record.median for record in final):
        finalists, waiting = waiting[:FINALISTS], waiting[FINALISTS:]
        if default in waiting:
            finalists.append(waiting.pop(waiting.index(default)))
        final = run(finalists, options.max_time)
        records = [record for record in records if record.config not in finalists] + final
    crown(records, [record for record in final if record.median], default, search.size(space))
    for record in records:
        assert record.tuning
        record.tuning.fixed = {name: default[name] for name in options.tunables if name in default}
    return records


def crown(records: Sequence[Record], finalists: Sequence[Record], default: search.Config, space: int) -> None:
    """Among those that tie with the fastest, the default keeps its place."""
    fastest = min(finalists, key=lambda record: record.median or 0, default=None)
    tied = [r for r in finalists if fastest and ties(r, fastest)]
    winner = next((record for record in tied if record.config == default), fastest)
    for record in records:
        place = "screened" if record not in finalists else "tied" if record in tied else "finalist"
        record.tuning = Tuning(
            place="winner" if record is winner else place, default=record.config == default, space=space
        )


def ties(record: Record, fastest: Record) -> bool:
    return ratio_of(record.samples, fastest.samples, SAME_WORKER + record.grain + fastest.grain).low <= 1
