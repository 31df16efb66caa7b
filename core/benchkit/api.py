"""Load, check and run: what scripts, the pytest plugin and the command line all call."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from benchkit.engine.cases import Selection, select
from benchkit.engine.cluster import Fleet
from benchkit.engine.conform import suite
from benchkit.engine.jobs import Job, Local
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput, Unavailable
from benchkit.importers.harvest import Harvest
from benchkit.results import winners
from benchkit.results.files import Results
from benchkit.sources import Spec, documents, settings_of
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults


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

    def conform(self, **options: Any) -> Results:
        return self._results("conform", (), options)

    def load(self, *specs: Spec, **options: Any) -> list[Case]:
        """The cases that the options select, validated and with their outputs inferred."""
        return select_cases(specs, self._lab, replace(self._options, **options)).cases

    def _results(self, job: Job, specs: Sequence[Spec], changes: Mapping[str, Any]) -> Results:
        options = replace(self._options, **changes)
        for name in ("plugins", "verbose", "profile"):
            if getattr(options, name) != getattr(self._options, name):
                raise BadInput(f"{name}: give it to the Session, which starts its processes once")
        with plan(job, specs, self._lab, options) as (runner, selection):
            return Results([record for records in runner.each(job, selection.cases) for record in records])


def select_cases(specs: Sequence[Spec], lab: Lab, options: Options) -> Selection:
    faults, harvest = Faults(), Harvest(settings_of(options, [options.op] if options.op else []))
    found = list(documents(specs, options, harvest, faults))
    for line in () if faults.errors else harvest.account():
        lab.say(line)
    if not found and not faults.errors:
        raise Unavailable("the files hold no call that benchkit has an op for")
    return select(found, lab, options, faults)


@contextlib.contextmanager
def plan(job: Job, specs: Sequence[Spec], lab: Lab, options: Options) -> Iterator[tuple[Local | Fleet, Selection]]:
    """Who runs the job, and on which cases. Specs are read first, so that their faults need no device."""
    selection = None if job == "conform" else select_cases(specs, lab, options)
    runner = Fleet(lab, options, selection.cases if selection else []) if options.cluster else Local(lab, options)
    with contextlib.closing(runner):
        yield runner, selection or Selection(suite(options, runner.covered))


def load(*specs: Spec, **options: Any) -> list[Case]:
    """The cases that the options select, validated and with their outputs inferred."""
    with Session(**options) as session:
        return session.load(*specs)


def check(*specs: Spec, **options: Any) -> Results:
    """Checks each kernel on each case."""
    with Session(**options) as session:
        return session.check(*specs)


def run(*specs: Spec, **options: Any) -> Results:
    """Checks each kernel on each case, and times those that pass."""
    with Session(**options) as session:
        return session.run(*specs)
