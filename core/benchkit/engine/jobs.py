"""Maps `trial` over cases, on this machine."""

from collections.abc import Iterator, Sequence
from typing import Literal

from benchkit.engine.contender import Contender
from benchkit.engine.entrant import blank_record
from benchkit.engine.lab import Lab
from benchkit.engine.lineup import Lineup
from benchkit.engine.options import Options
from benchkit.engine.trial import trial
from benchkit.results.record import Record
from benchkit.spec.case import Case

Job = Literal["check", "run"]


def fingerprint(record: Record) -> tuple[str, ...]:
    """What must be unchanged for a finished record to stand."""
    return record.case, record.source_digest, *record.identity


class Local:
    def __init__(self, lab: Lab, options: Options) -> None:
        self.lab, self.options = lab, options
        self.lineup = Lineup(lab, options)

    def contenders(self, case: Case) -> list[Contender]:
        return self.lineup.with_baseline(self.lineup.contenders(case))

    def perform(self, job: Job, case: Case) -> list[Record]:
        return trial(case, self.contenders(case), job, self.lab, self.options)

    def each(self, job: Job, cases: Sequence[Case], finished: Sequence[Record] = ()) -> Iterator[list[Record]]:
        """Each case's records. A case runs again as a whole if any is missing, so that pairing holds."""
        self.lineup.require_tunables(cases)
        known = {fingerprint(record): record for record in finished}
        for case in cases:
            needed = [fingerprint(blank_record(case, c)) for c in self.contenders(case)] if known else [()]
            yield [known[key] for key in needed] if all(key in known for key in needed) else self.perform(job, case)
