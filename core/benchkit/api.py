"""Load, check and run: what scripts, the pytest plugin and the command line all call."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from benchkit.engine.cases import Selection, select
from benchkit.engine.jobs import Job, Local
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.errors import BadInput, Unavailable
from benchkit.importers.harvest import Harvest
from benchkit.results import winners
from benchkit.results.files import Results
from benchkit.sources import Spec, documents, settings_of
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

    def _results(self, job: Job, specs: Sequence[Spec], changes: Mapping[str, Any]) -> Results:
        options = replace(self._options, **changes)
        if options.plugins != self._options.plugins:
            raise BadInput("plugins: give them to the Session, which loads them once")
        cases = select_cases(specs, self._lab, options).cases
        return Results([record for records in Local(self._lab, options).each(job, cases) for record in records])


def select_cases(specs: Sequence[Spec], lab: Lab, options: Options) -> Selection:
    faults, harvest = Faults(), Harvest(settings_of(options, [options.op] if options.op else []))
    found = list(documents(specs, options, harvest, faults))
    for line in () if faults.errors else harvest.account():
        lab.say(line)
    if not found and not faults.errors:
        raise Unavailable("the files hold no call that benchkit has an op for")
    return select(found, lab, options, faults)


def check(*specs: Spec, **options: Any) -> Results:
    """Checks each kernel on each case."""
    with Session(**options) as session:
        return session.check(*specs)


def run(*specs: Spec, **options: Any) -> Results:
    """Checks each kernel on each case, and times those that pass."""
    with Session(**options) as session:
        return session.run(*specs)
