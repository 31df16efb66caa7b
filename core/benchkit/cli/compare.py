"""`compare`."""

import json as json_module
from pathlib import Path
from typing import Annotated, Any

import typer

from benchkit.cli.flags import Format, FormatFlag, MaxSlowdown, Storage, Strict, flag, percentage
from benchkit.cli.messages import warn
from benchkit.errors import BadInput, Unavailable


def compare(
    runs: Annotated[list[str], typer.Argument(metavar="OLD NEW...", help="Files, or saved runs' numbers or names.")],
    max_slowdown: MaxSlowdown = None,
    strict: Strict = False,
    json: Annotated[Path | None, flag("--json", "FILE", "Write the rows and their verdicts.")] = None,
    kind: FormatFlag = Format.table,
    storage: Storage = Path(".benchmarks"),
) -> None:
    """Say which cases got slower, and set devices and backends side by side."""
    from benchkit.cli.output import emit
    from benchkit.report.comparison import comparison_data, comparison_page, matrix_page
    from benchkit.report.formats import flat
    from benchkit.report.page import Line, Page
    from benchkit.results import atomic, files
    from benchkit.results.compare import DEFAULT_THRESHOLD, between_runs
    from benchkit.results.storage import find

    threshold = DEFAULT_THRESHOLD if max_slowdown is None else percentage(max_slowdown)
    gated, paths = max_slowdown is not None or strict, [find(word, storage) for word in runs]
    if json and json.resolve() in (path.resolve() for path in paths):
        raise BadInput(f"--json {json}: is one of the inputs, and would be overwritten")
    old, *later = map(files.read, paths)
    comparisons = [between_runs(old.records, new.records, threshold) for new in later]
    latest = list({(r.case, r.identity): r for run in (old, *later) for r in run.records}.values())
    # Side by side only means something where different kernels or devices met the same work.
    matrix = latest if len({r.identity for r in latest}) > len({r.case_digest for r in latest}) or not later else []

    page: Page = matrix_page(matrix)
    data: dict[str, Any] = {"rows": []}
    for new, comparison in zip(later, comparisons, strict=True):
        for text in comparison.warnings:
            warn(text)
        if comparison.rows or comparison.broken or comparison.changed or not matrix:
            page += [*comparison_page(comparison, f"{new.name} against {old.name}"), Line()]
        for key, rows in comparison_data(comparison, new.name).items():
            data.setdefault(key, []).extend(rows)
    for run in (old, *later):
        if not run.complete:
            warn(f"{run.name} was interrupted, so it lacks some cases")
    table = [row | {"verdict": row.get("verdict", key)} for key, rows in data.items() for row in rows]
    data["matrix"] = list(map(flat, matrix))
    text = json_module.dumps(data, indent=1) + "\n"
    if json:
        atomic.write_text(json, text)
    emit(kind, page[:-1], lambda: table if data["rows"] or not matrix else data["matrix"], lambda: text)

    if any(c.trips(strict) if gated else c.broken for c in comparisons):
        raise typer.Exit(1)
    if gated and not all(run.complete for run in later):
        raise Unavailable("an interrupted run cannot pass the gate; finish it with --resume")
    digests = [{record.case_digest for record in run.records} for run in (old, *later)]
    side_by_side = not gated and bool(matrix) and all(digests[0] & other for other in digests)
    if not side_by_side and not (comparisons and all(c.rows for c in comparisons)):
        raise Unavailable("nothing in common: no timed case has the same work, kernel, device, clock and cache in both")
