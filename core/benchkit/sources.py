"""From what a user names (specs, other files, or just a shape) to parsed specs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchkit import bundled, importers
from benchkit.engine.cases import Document
from benchkit.engine.options import Options
from benchkit.errors import BadInput, suggest
from benchkit.importers.harvest import Harvest, Settings
from benchkit.ops import BUILT_IN
from benchkit.ops.examples import example
from benchkit.ops.resolve import bare
from benchkit.spec.faults import Faults
from benchkit.spec.layout import FLOATS

Spec = str | Path | Mapping[str, Any]


def sizes(flag: str, text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[0-9]{1,12}([x×,][0-9]{1,12})*", text):
        raise BadInput(f"{flag}: should be sizes such as 8192x4096, not {text!r}")
    return tuple(map(int, re.findall("[0-9]+", text)))


def settings_of(options: Options, ops: Sequence[str]) -> Settings:
    faults, activation = Faults(), sizes("--activation", options.activation)
    sound = len(activation) == 3 and all(0 < n <= 2**16 for n in activation)
    faults.require(sound, "--activation: should be batch, height and width, such as 1x64x64")
    faults.require(
        options.dtype in FLOATS, f"--dtype: unknown type {options.dtype!r}; {suggest(options.dtype, FLOATS)}"
    )
    faults.require(options.top is None or options.top > 0, "--top: should be above 0")
    for name, size in options.dims.items():
        faults.require(type(size) is int and 0 <= size < 2**40, f"--dim {name}: should be a whole number, not {size!r}")
    faults.settle()
    chosen = {name: getattr(options, name) for name in ("models", "top", "dims", "dtype")}
    return Settings(ops=ops, activation=activation, **chosen)


def locate(word: str | Path) -> Path:
    path, shipped = Path(word), bundled.specs()
    if not path.is_file() and str(word).removesuffix(".json") in shipped:
        return shipped[str(word).removesuffix(".json")]
    if not path.suffix and not path.exists():
        raise BadInput(f"{word}: no such file or bundled spec; {suggest(str(word), shipped)}")
    return path


def from_shapes(options: Options) -> Document:
    op = bare(options.op or "")
    if op not in BUILT_IN:
        raise BadInput(f"--shape: needs --op with a built-in op; {suggest(op, BUILT_IN)}")
    cases = [example(op, sizes("--shape", shape), options.dtype, **options.attrs) for shape in options.shapes]
    return Document({"cases": cases}, "--shape", Path.cwd())


def documents(specs: Sequence[Spec], options: Options, harvest: Harvest, faults: Faults) -> Iterator[Document]:
    """Each spec, and last one more for the calls of all the other files together."""
    if options.shapes:
        yield from_shapes(options)
    faults.require(options.shapes or not options.attrs, "--attr: goes with --shape")
    imported = []
    for spec in specs or ([] if options.shapes else [bundled.specs()[bundled.DEFAULT]]):
        if isinstance(spec, Mapping):
            yield Document(dict(spec), "spec", Path.cwd())
            continue
        with faults.at(""):
            path = locate(spec)
            if (content := importers.read(path, harvest)) is None:
                imported.append(str(path))
            else:
                yield Document(content, str(path), path.parent)
    if not faults.errors:
        harvest.require_matches()
        sized = options.shapes or harvest.has_weights
        faults.require(imported or not (options.top or options.dims), "--top and --dim: do not apply to a spec")
        faults.require(
            sized or options.dtype == Settings.dtype, "--dtype: applies to --shape and tables of weights only"
        )
    if harvest.found and imported:
        name = imported[0] + (f" and {len(imported) - 1} more" if len(imported) > 1 else "")
        yield Document({"cases": harvest.cases()}, name, Path.cwd())
