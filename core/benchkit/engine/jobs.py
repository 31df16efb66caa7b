"""Maps `trial` over cases, on this machine."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from benchkit.engine.conform import Conformer
from benchkit.engine.contender import Contender
from benchkit.engine.entrant import blank_record
from benchkit.engine.lab import Lab
from benchkit.engine.lineup import Lineup
from benchkit.engine.options import Options
from benchkit.engine.trial import trial
from benchkit.engine.tune import tune
from benchkit.results.record import Record
from benchkit.spec.case import Case

Job = Literal["check", "run", "tune", "conform"]
ATTEMPTS = 3


class Finished:
    """What an earlier run of the same command left. A trial stands as a whole or not at all, so that pairing holds."""

    def __init__(self, trials: Iterable[list[Record]]) -> None:
        self.known = {self.key(records): records for records in trials}

    @staticmethod
    def key(records: Iterable[Record]) -> frozenset[tuple[str, ...]]:
        return frozenset((r.case, r.case_digest, r.contender, r.source_digest, r.device.name) for r in records)

    def instead_of(self, blanks: Iterable[Record]) -> list[Record]:
        return self.known.get(self.key(blanks), []) if self.known else []


class Local:
    kinds = 1
    """Kinds of device, each of which runs every case."""

    def __init__(self, lab: Lab, options: Options) -> None:
        self.lab, self.options = lab, options
        self.lineup, self.conformer = Lineup(lab, options), Conformer(lab, options)
        self.covered = sorted(self.lineup.covered)

    def close(self) -> None:
        self.lab.forget_files()

    def blanks(self, case: Case) -> Iterator[Record]:
        yield from (blank_record(case, contender) for contender in self.lineup.contenders(case))

    def each(self, job: Job, cases: Sequence[Case], finished: Iterable[list[Record]] = ()) -> Iterator[list[Record]]:
        self.lineup.require_use({case.op for case in cases})
        earlier = Finished(finished)
        for case in cases:
            yield earlier.instead_of(self.blanks(case)) or self.perform(job, case)

    def perform(self, job: Job, case: Case) -> list[Record]:
        records, together = self.records(job, case), secrets.token_hex(6)
        for record in records:
            record.trial = together
        return records

    def records(self, job: Job, case: Case) -> list[Record]:
        contenders = self.lineup.contenders(case)
        if job == "conform":
            return self.conformer.perform(case, contenders)
        if job == "tune":
            return [
                record
                for contender in contenders
                for record in tune(case, contender, self.options, lambda c, o: trial(case, c, "run", self.lab, o))
            ]
        if self.options.against and job == "run":
            return self.confirmed(case, contenders)
        return trial(case, contenders, job, self.lab, self.options)

    def confirmed(self, case: Case, contenders: Sequence[Contender]) -> list[Record]:
        """Two processes can differ for as long as they live, by where their memory lies. So a slowdown is timed
        again in new ones. The middle attempt stands, with its intervals widened to hold what the others found."""
        attempts = [trial(case, contenders, "run", self.lab, self.options)]
        while len(attempts) < ATTEMPTS and any(r.speedup and r.speedup.high < 1 for r in attempts[-1]):
            for bench in self.lab.benches.values():
                bench.child.close()
            attempts.append(trial(case, contenders, "run", self.lab, self.options))
        ranked = sorted(attempts, key=lambda own: min((r.speedup.value for r in own if r.speedup), default=1))
        for record, *others in zip(middle := ranked[len(ranked) // 2], *attempts, strict=True):
            for speedup in (other.speedup for other in others):
                if record.speedup and speedup:
                    record.speedup.low = min(record.speedup.low, speedup.value)
                    record.speedup.high = max(record.speedup.high, speedup.value)
        return next((attempt for attempt in attempts if any(r.failed for r in attempt)), middle)
