"""Load, check and run: what scripts, the pytest plugin and the command line all call."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from benchkit import bundled
from benchkit.engine.cases import Document, Selection, select
from benchkit.engine.jobs import Job, Local
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput, suggest
from benchkit.results import winners
from benchkit.results.files import Results
from benchkit.spec.faults import Faults
from benchkit.spec.text import parse_json, read_text

Spec = str | Path | Mapping[str, Any]


def documents(specs: Sequence[Spec], faults: Faults) -> Iterator[Document]:
    shipped = bundled.specs()
    for spec in specs or [shipped[bundled.DEFAULT]]:
        if isinstance(spec, Mapping):
            yield Document(dict(spec), "spec", Path.cwd())
            continue
        with faults.at(""):
            path = Path(spec)
            if not path.is_file() and str(spec).removesuffix(".json") in shipped:
                path = shipped[str(spec).removesuffix(".json")]
            elif not path.suffix and not path.exists():
                raise BadInput(f"{spec}: no such file or bundled spec; {suggest(str(spec), shipped)}")
            yield Document(parse_json(read_text(path), str(path)), str(path), path.parent)


class Session:
    """Keeps the plugins' descriptions and the workers between calls. Use it in a `with` block.

    Options are keywords, as docs/api.md lists them. Those given to a method hold for that call alone.
    """

    def __init__(self, *, warn: Callable[[str], None] = warnings.warn, **options: Any) -> None:
        self._options = Options(**options)
        self._lab = Lab(self._options, warn)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lab.close()

    def check(self, *specs: Spec, **options: Any) -> Results:
        return self._results("check", specs, options)

    def run(self, *specs: Spec, **options: Any) -> Results:
        return self._results("run", specs, options)

    def tune(self, *specs: Spec, **options: Any) -> Results:
        results = self._results("tune", specs, options)
        winners.store(replace(self._options, **options).storage, results.records)
        return results

    def _results(self, job: Job, specs: Sequence[Spec], changes: Mapping[str, Any]) -> Results:
        options = replace(self._options, **changes)
        if options.plugins != self._options.plugins:
            raise BadInput("plugins: give them to the Session, which loads them once")
        cases = select_cases(specs, self._lab, options).cases
        return Results([record for records in Local(self._lab, options).each(job, cases) for record in records])


def select_cases(specs: Sequence[Spec], lab: Lab, options: Options) -> Selection:
    faults = Faults()
    return select(documents(specs, faults), lab, options, faults)


def check(*specs: Spec, **options: Any) -> Results:
    """Checks each kernel on each case."""
    with Session(**options) as session:
        return session.check(*specs)


def run(*specs: Spec, **options: Any) -> Results:
    """Checks each kernel on each case, and times those that pass."""
    with Session(**options) as session:
        return session.run(*specs)
