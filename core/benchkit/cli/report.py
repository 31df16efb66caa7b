"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from benchkit.cli.flags import Storage
from benchkit.cli.messages import warn
from benchkit.errors import BadInput


def report(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The page to write.")],
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RESULT]...", help="Files or saved runs. Default: all saved runs.")
    ] = None,
    storage: Storage = Path(".benchmarks"),
) -> None:
    """Write one HTML page that works offline."""
    from benchkit.report.html import render
    from benchkit.results import atomic, files, winners
    from benchkit.results.storage import find, read_all

    paths = [find(word, storage) for word in runs or []]
    if output.resolve() in (path.resolve() for path in paths):
        raise BadInput(f"-o {output}: is one of the inputs, and would be overwritten")
    results = sorted(map(files.read, paths), key=lambda run: run.when) if paths else list(read_all(storage, warn))
    atomic.write_text(output, render(results, [] if paths else list(winners.load(storage).values())))
    print(f"wrote {output}")
