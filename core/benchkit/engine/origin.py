"""Who defines a case's op."""

from benchkit.engine.kernel_files import expand
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput
from benchkit.ops.resolve import family_of
from benchkit.plugin.sources import Source

REFERENCE_LIMIT = 900.0


def origin(op: str, lab: Lab, options: Options) -> tuple[Source, str]:
    """The source, and the op's family in it. `--reference` defines the op of every case."""
    if not options.reference:
        family = family_of(op, lab.catalog.ops)
        return lab.catalog.ops[family], family
    source, *more = expand("--reference", options.reference, lab)
    if more or not source.function:
        raise BadInput(f"--reference {options.reference}: should be one FILE.py:FUNCTION")
    lab.judge_read_file = True
    return source, "*"
