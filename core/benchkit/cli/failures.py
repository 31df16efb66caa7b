"""`failures`."""

from pathlib import Path
from typing import Annotated

import typer

from benchkit.cli.messages import warn
from benchkit.errors import BadInput


def failures(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A result file, or a table of `name | error` rows.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="TABLE", help="Write a table for --known-failures.")
    ] = None,
) -> None:
    """Group failures by their cause."""
    from benchkit.report.failures import failures_page, failures_table
    from benchkit.report.page import show
    from benchkit.results.atomic import write_text
    from benchkit.results.failures import read

    if output and output.resolve() == file.resolve():
        raise BadInput(f"-o {output}: is the input, and would be overwritten")
    found, ignored = read(file)
    if ignored:
        warn(f"{file}: ignored {ignored} lines that are not rows of the table")
    if output:
        write_text(output, failures_table(found))
    show(failures_page(found))
