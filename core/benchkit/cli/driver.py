"""What the commands that run kernels have in common: progress, the journal, the output and the exit status."""

import contextlib
import json as json_module
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from benchkit.api import select_cases
from benchkit.cli.messages import progress, warn
from benchkit.engine.jobs import Job, Local
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput
from benchkit.report import numbers
from benchkit.report.page import show
from benchkit.report.run import grouped, run_page
from benchkit.report.tuning import tuning_page
from benchkit.results import winners
from benchkit.results.atomic import require_writable
from benchkit.results.files import Results, read
from benchkit.results.journal import Journal
from benchkit.results.record import Record
from benchkit.spec.case import digest

# A run may be resumed with other values for these.
INCIDENTAL = ("resume", "verbose", "timeout", "max_time", "storage")


def drive(job: Job, specs: Sequence[str], json: Path | None = None, tunables: Sequence[str] = (), **flags: Any) -> None:
    options = Options(tunables=dict(map(assignment, tunables)), **flags)
    require_destinations(job, options, json, specs)
    with Lab(options, warn) as lab:
        selection = select_cases(specs, lab, options)
        asked = {name: str(value) for name, value in asdict(options).items() if name not in INCIDENTAL}
        command = digest([job, asked, [case.name for case in selection.cases]])
        journal = Journal(digest([command, str(Path.cwd())]))
        finished = finished_before(command, journal, json) if options.resume else []
        results = gather(Local(lab, options).each(job, selection.cases, finished), len(selection.cases), journal)
    results.command = command

    if json and results.records:
        results.write(json)
    if job == "tune":
        winners.store(options.storage, results.records)
    if results.complete:
        journal.discard()
    if results.records:
        left_out = f"; preset {selection.preset} left out {selection.left_out} (--preset all runs them)"
        show((tuning_page if job == "tune" else run_page)(results.records, left_out if selection.left_out else ""))
    if not results.complete:
        warn("interrupted; the same command with --resume finishes the run")
    raise typer.Exit(exit_status(job, results))


def require_destinations(job: Job, options: Options, json: Path | None, specs: Sequence[str]) -> None:
    if json:
        require_writable("--json", json)
        if json.resolve() in (Path(name).resolve() for name in (*specs, *options.plugins)):
            raise BadInput(f"--json {json}: is one of the inputs, and would be overwritten")
    if options.dump:
        require_writable("--dump", options.dump, folder=True)
    if job == "tune":
        require_writable("--storage", options.storage, folder=True)
        winners.load(options.storage)


def finished_before(command: str, journal: Journal, json: Path | None) -> list[list[Record]]:
    """From the journal, and from the --json file if this command wrote it, perhaps on another machine."""
    finished: list[list[Record]] = []
    with contextlib.suppress(BadInput):
        if json and (earlier := read(json)).command == command:
            finished += grouped(earlier.records, lambda record: record.case).values()
    finished += journal.finished()
    if not finished:
        warn("--resume found no unfinished run of this command, so everything runs")
    return finished


def assignment(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise BadInput(f"--set: should be TUNABLE=VALUE, not {text!r}")
    with contextlib.suppress(ValueError, RecursionError):
        return name, json_module.loads(value)
    return name, value


def gather(cases: Iterable[list[Record]], total: int, journal: Journal | None) -> Results:
    results = Results([])
    try:
        with progress(total) as advance:
            for records in cases:
                results.records += records
                try:
                    if journal:
                        journal.add(records)
                except OSError as error:
                    warn(f"this run cannot be resumed: {error}; BENCHKIT_CACHE_DIR names another folder")
                    journal = None
                outcomes = [numbers.duration(r.median) or r.status for r in records]
                advance(f"{records[0].case}: {', '.join(outcomes[:8])}{', ...' * (len(outcomes) > 8)}")
    except KeyboardInterrupt:
        results.complete = False
    return results


def exit_status(job: Job, results: Results) -> int:
    records = results.records
    if not results.complete:
        return 130
    if any(record.bad_case for record in records):
        return 2
    if job == "tune":  # a wrong candidate is expected; a case without a right one is not
        won = {record.case for record in records if record.tuning and record.tuning.place == "winner"}
        if won:
            return 0 if won == {record.case for record in records} else 1
    if any(record.failed for record in records):
        return 1
    return 0 if any(record.status == "ok" for record in records) else 3
