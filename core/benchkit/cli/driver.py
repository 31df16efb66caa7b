"""What the commands that run kernels have in common: options, progress and the journal."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from benchkit.api import plan
from benchkit.cli.delivery import Delivery
from benchkit.cli.messages import complain, progress, warn
from benchkit.engine.jobs import Job
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput, Unavailable
from benchkit.report import numbers
from benchkit.report.run import grouped
from benchkit.results.files import Results, read
from benchkit.results.journal import Journal
from benchkit.results.record import Record
from benchkit.spec.case import Case, digest

# A run may be resumed with other values for these.
INCIDENTAL = ("resume", "verbose", "timeout", "max_time", "storage", "cluster")


def drive(job: Job, specs: Sequence[str], **flags: Any) -> None:
    delivery = Delivery(**{name: flags.pop(name) for name in Delivery.__dataclass_fields__ if name in flags})
    options = Options(**flags)
    delivery.require_possible(job, options, specs)
    with Lab(options, warn) as lab, plan(job, specs, lab, options) as (runner, selection):
        asked = {name: str(value) for name, value in asdict(options).items() if name not in INCIDENTAL}
        command = digest([job, asked, [wording(case) for case in selection.cases]])
        journal = Journal(digest([command, str(Path.cwd())]))
        finished = finished_before(command, journal, delivery.json) if options.resume else []
        results, cut_short = gather(
            runner.each(job, selection.cases, finished), len(selection.cases) * runner.kinds, journal
        )
    results.command = command
    status = delivery.deliver(job, results, options, selection)
    if results.complete and not any(record.lost for record in results.records):
        journal.discard()
    else:
        warn("unfinished; the same command with --resume does the rest")
    raise typer.Exit(cut_short or status)


def wording(case: Case) -> list[Any]:
    """What shapes a case's records, beyond the digest that they hold."""
    given = [(asked.given.identity, asked.atol, asked.rtol) for asked in case.asked.values() if asked.given]
    return [case.name, case.amounts, given]


def finished_before(command: str, journal: Journal, json: Path | None) -> list[list[Record]]:
    """From the journal, and from the --json file if this command wrote it, perhaps on another machine."""
    finished: list[list[Record]] = []
    with contextlib.suppress(BadInput):
        if json and (earlier := read(json)).command == command and not earlier.complete:
            finished += grouped(earlier.records, lambda record: record.trial).values()
    finished += journal.finished()
    # A case that ran out of time may be why the run is resumed with a longer limit.
    finished = [records for records in finished if not any(r.lost or r.status == "timeout" for r in records)]
    if finished:
        complain("note", f"--resume found {len({records[0].case for records in finished})} finished cases")
    else:
        warn("--resume found no unfinished run of this command, so everything runs")
    return finished


def gather(cases: Iterable[list[Record]], total: int, journal: Journal | None) -> tuple[Results, int]:
    """The results, and the exit status if they were cut short."""
    results, status = Results([]), 0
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
        status = 130
    except Unavailable as reason:
        complain("error", str(reason))
        status = 3
    results.complete = not status
    return results, status
