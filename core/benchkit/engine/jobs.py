"""Maps `trial` over cases, on this machine."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from benchkit.engine.conform import Conformer
from benchkit.engine.entrant import blank_record
from benchkit.engine.lab import Lab
from benchkit.engine.lineup import Lineup
from benchkit.engine.options import Options
from benchkit.engine.trial import trial
from benchkit.engine.tune import tune
from benchkit.results.record import Record
from benchkit.spec.case import Case

Job = Literal["check", "run", "tune", "conform"]
Fingerprint = frozenset[tuple[str, ...]]


def fingerprint(records: Iterable[Record]) -> Fingerprint:
    """What must be unchanged for a case's finished records to stand."""
    return frozenset((r.case, r.case_digest, r.contender, r.source_digest, r.device.name) for r in records)


class Local:
    def __init__(self, lab: Lab, options: Options) -> None:
        self.lab, self.options = lab, options
        self.lineup, self.conformer = Lineup(lab, options), Conformer(lab, options)
        self.covered = sorted(self.lineup.covered)

    def perform(self, job: Job, case: Case) -> list[Record]:
        contenders = self.lineup.contenders(case)
        if job == "conform":
            return self.conformer.perform(case, contenders)
        if job != "tune":
            return trial(case, contenders, job, self.lab, self.options)
        return [
            record
            for contender in contenders
            for record in tune(case, contender, self.options, lambda c, o: trial(case, c, "run", self.lab, o))
        ]

    def each(self, job: Job, cases: Sequence[Case], finished: Iterable[list[Record]] = ()) -> Iterator[list[Record]]:
        """Each case's records. A case runs again as a whole if any is missing, so that pairing holds."""
        self.lineup.require_tunables(cases)
        known = {fingerprint(records): records for records in finished}
        for case in cases:
            kept = known and known.get(fingerprint(blank_record(case, c) for c in self.lineup.contenders(case)))
            yield kept or self.perform(job, case)
