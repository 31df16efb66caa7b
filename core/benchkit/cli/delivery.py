"""What becomes of a run's results: its files, its table, the gate and the exit status."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchkit.cli.flags import Format, percentage
from benchkit.cli.messages import complain, warn
from benchkit.cli.output import emit
from benchkit.engine.cases import Selection
from benchkit.engine.jobs import Job
from benchkit.engine.options import Options
from benchkit.errors import BadInput
from benchkit.report.comparison import gate_lines
from benchkit.report.formats import flat
from benchkit.report.run import run_page
from benchkit.report.tuning import tuning_page
from benchkit.results import storage, winners
from benchkit.results.atomic import require_writable
from benchkit.results.compare import DEFAULT_THRESHOLD, Comparison, within_run
from benchkit.results.files import Results, dumps
from benchkit.results.record import Record


@dataclass(frozen=True)
class Delivery:
    json: Path | None = None
    kind: Format = Format.table
    save: str | None = None
    max_slowdown: str | None = None
    strict: bool = False

    @property
    def threshold(self) -> float | None:
        """None if there is no gate."""
        if self.max_slowdown is None:
            return DEFAULT_THRESHOLD if self.strict else None
        return percentage(self.max_slowdown)

    def require_possible(self, job: Job, options: Options, specs: Sequence[str]) -> None:
        """Before the work, so that none of it is lost."""
        if self.json:
            require_writable("--json", self.json)
            if self.json.resolve() in (Path(name).resolve() for name in (*specs, *options.plugins)):
                raise BadInput(f"--json {self.json}: is one of the inputs, and would be overwritten")
        if options.dump:
            require_writable("--dump", options.dump, folder=True)
        if self.save is not None:
            storage.require_name(self.save)
        if self.save or job == "tune":
            require_writable("--storage", options.storage, folder=True)
        if job == "tune":
            winners.load(options.storage)
        if self.threshold is not None and not (options.against or options.baseline):
            raise BadInput("--max-slowdown: needs --against or --baseline; for saved runs, see `benchkit compare`")

    def deliver(self, job: Job, results: Results, options: Options, selection: Selection) -> int:
        records = results.records
        if not records:
            return 3 if results.complete else 130
        left_out = f"; preset {selection.preset} left out {selection.left_out} (--preset all runs them)"
        page = (tuning_page if job == "tune" else run_page)(records, left_out if selection.left_out else "")
        gate = None if self.threshold is None else within_run(records, self.threshold)
        try:
            self.store(job, results, options)
        finally:
            emit(
                self.kind, page + (gate_lines(gate) if gate else []), lambda: map(flat, records), lambda: dumps(results)
            )
        return self.status(job, [r for r in records if not r.revision], gate) if results.complete else 130

    def store(self, job: Job, results: Results, options: Options) -> None:
        if self.json:
            results.write(self.json)
        try:
            if job == "tune":
                winners.store(options.storage, results.records)
            if self.save and results.complete:
                saved = storage.save(results, options.storage, self.save)
                complain("note", f"saved {saved}" if saved else "nothing was timed, so nothing was saved")
        except OSError as error:
            raise BadInput(f"--storage {options.storage}: {error}") from None

    def status(self, job: Job, records: Sequence[Record], gate: Comparison | None) -> int:
        if any(record.bad_case for record in records):
            return 2
        won = {record.case for record in records if record.tuning and record.tuning.place == "winner"}
        if job == "tune" and won:  # a wrong candidate is expected; a case without a right one is not
            return 0 if won == {record.case for record in records} else 1
        if any(record.failed for record in records) or (gate and gate.trips(self.strict)):
            return 1
        if gate and not gate.rows:
            warn("the gate had nothing to compare")
            if self.strict:
                return 3
        return 0 if any(record.status == "ok" for record in records) else 3
