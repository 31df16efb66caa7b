"""What becomes of a run's results: its files, its table, the gate and the exit status."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchkit.cli.flags import Format, percentage
from benchkit.cli.messages import complain, warn
from benchkit.cli.output import emit
from benchkit.engine.cases import Selection
from benchkit.engine.jobs import Job
from benchkit.engine.options import Options
from benchkit.errors import BadInput
from benchkit.importers.writing import spec_text
from benchkit.report.comparison import gate_lines
from benchkit.report.failures import conform_page
from benchkit.report.formats import flat
from benchkit.report.numbers import counted
from benchkit.report.page import Line, Page, visible
from benchkit.report.run import run_page
from benchkit.report.tuning import tuning_page
from benchkit.results import failures, storage, winners
from benchkit.results.atomic import require_writable, write_text
from benchkit.results.compare import DEFAULT_THRESHOLD, Comparison, is_new, within_run
from benchkit.results.files import Results, dumps
from benchkit.results.record import Record


@dataclass(frozen=True)
class Delivery:
    json: Path | None = None
    kind: Format = Format.table
    save: str | None = None
    max_slowdown: str | None = None
    strict: bool = False
    known_failures: Path | None = None
    reproducers: Path | None = None

    @cached_property
    def known(self) -> set[str]:
        return {failure.name for failure in failures.read(self.known_failures)[0]} if self.known_failures else set()

    def is_known(self, record: Record) -> bool:
        """A table holds names as they are printed."""
        names = (failures.name_of(record), record.case)
        return bool(self.known) and any(form in self.known for name in names for form in (name, visible(name).strip()))

    def known_lines(self, records: Sequence[Record]) -> Page:
        listed = [record for record in records if self.is_known(record)]
        failing = {failures.name_of(record) for record in listed if record.failed}
        mended = dict.fromkeys(n for r in listed if r.status == "ok" and (n := failures.name_of(r)) not in failing)
        new = sum(record.failed and not self.is_known(record) for record in records)
        total = Line(
            f"{len(failing)} known failures, {new} new, {len(mended)} now passing ({self.known_failures})", "bold"
        )
        return [*(Line(f"now passes: {name}", "green") for name in mended), total] if self.known_failures else []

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
        if self.known_failures and not self.known:
            warn(f"{self.known_failures}: lists no failures")
        if self.reproducers:
            require_writable("-o", self.reproducers)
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
        pages = {"tune": tuning_page, "conform": conform_page}
        page = pages.get(job, run_page)(records, left_out if selection.left_out else "") + self.known_lines(records)
        gate = None if self.threshold is None else within_run(records, self.threshold)
        if gate:
            gate.broken = [record for record in gate.broken if not (record.failed and self.is_known(record))]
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
        if self.reproducers and (cases := [record.reproducer for record in results.records if record.reproducer]):
            numbered = [case | {"name": f"{case['name']} {number}"} for number, case in enumerate(cases, 1)]
            write_text(self.reproducers, spec_text({"cases": numbered}))
            complain("note", f"{self.reproducers} has {counted(len(cases), 'shrunk failure')}, with flags for `check`")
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
        if any(record.failed and not self.is_known(record) for record in records) or (gate and gate.trips(self.strict)):
            return 1
        if gate and not gate.rows and (self.strict or not all(map(is_new, records))):
            complain("error", "the gate had nothing to compare")
            return 3
        return 3 if all(record.status == "unsupported" for record in records) else 0
