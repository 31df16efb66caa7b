"""`import`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from benchkit.cli.flags import flag, importing, takes
from benchkit.cli.messages import warn
from benchkit.errors import BadInput


@takes(importing)
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Traces, weight tables, models or specs.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="SPEC", help="The spec to write.")],
    ops: Annotated[list[str] | None, flag("--op", "OP", "Only these ops, such as Add or aten.mm. Repeatable.")] = None,
    **flags: Any,
) -> None:
    """Make a spec from the shapes of real models."""
    from benchkit.engine.options import Options
    from benchkit.importers.harvest import Harvest
    from benchkit.importers.writing import merged, spec_text
    from benchkit.report.numbers import counted
    from benchkit.report.page import visible
    from benchkit.results.atomic import write_text
    from benchkit.sources import documents, settings_of
    from benchkit.spec.faults import Faults

    if output.resolve() in (file.resolve() for file in files):
        raise BadInput(f"-o {output}: is one of the inputs, and would be overwritten")
    options, faults = Options(**flags), Faults()
    harvest = Harvest(settings_of(options, ops or []))
    found = [(d.content, d.name, d.folder) for d in documents(files, options, harvest, faults)]
    spec = merged(found, output.parent, ops[0] if ops else None, faults)
    for warning in faults.warnings:
        warn(warning)
    faults.settle()
    for line in harvest.account():
        print(visible(line))
    if spec["cases"]:
        write_text(output, spec_text(spec))
    print(
        f"wrote {counted(len(spec['cases']), 'case')} to {output}"
        if spec["cases"]
        else "no case was made, so nothing was written"
    )
