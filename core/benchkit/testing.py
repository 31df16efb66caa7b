"""Specs as pytest tests. Nothing here is loaded until a test file asks for it, so other test runs pay nothing."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from benchkit.api import select_cases
from benchkit.engine.conform import Conformer, suite
from benchkit.engine.contender import Contender
from benchkit.engine.lab import Lab
from benchkit.engine.lineup import Lineup
from benchkit.engine.options import Options
from benchkit.engine.trial import trial
from benchkit.errors import BadInput, Unavailable
from benchkit.results import files
from benchkit.results.record import Record
from benchkit.sources import Spec
from benchkit.spec.case import Case


class Recorder:
    """The pytest plugin: it keeps the workers, and makes what pytest-benchmark saves a benchkit result file."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.current: tuple[Options, Lab] | None = None

    @classmethod
    def of(cls, config: pytest.Config) -> "Recorder":
        if not config.pluginmanager.has_plugin("benchkit-recorder"):
            config.pluginmanager.register(cls(), "benchkit-recorder")
        return config.pluginmanager.get_plugin("benchkit-recorder")  # type: ignore[return-value]

    def lab(self, options: Options) -> Lab:
        if not self.current or self.current[0] is not options:
            self.pytest_unconfigure()
            self.current = options, Lab(options, print)
        return self.current[1]

    def pytest_unconfigure(self) -> None:
        if self.current:
            self.current[1].close()
        self.current = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_benchmark_update_json(self, output_json: dict[str, Any]) -> None:
        output_json["benchkit"] = files.own_section(files.Results(self.records))


def hand_over(record: Record, benchmark: Any) -> None:
    """pytest-benchmark has no public way to be given a time, so this does what its own fixture does."""
    names = files.entry_names(record)
    benchmark.group = names["group"]
    benchmark.fullname += names["fullname"].removeprefix(names["name"])
    benchmark.params = {"case": record.case, "kernel": record.contender, "device": record.device.name}
    benchmark.extra_info.update(record.model_dump(mode="json"))
    benchmark._make_stats(record.iterations).stats.data.extend(record.samples)


def conclude(record: Record) -> None:
    if record.failed or record.bad_case:
        more = (record.detail or "") + (
            f"\nshrunk: {json.dumps({'cases': [record.reproducer]})}" * bool(record.reproducer)
        )
        pytest.fail(f"{record.status}: {record.reason}\n{more}", pytrace=False)
    if record.status == "unsupported":
        pytest.skip(str(record.reason))


def beside(folder: Path, word: Any) -> Any:
    """A path in a test file is taken from that file's folder. A name is left as it is."""
    if not isinstance(word, str | Path):
        return word
    file = str(word).rpartition(":")[0] if ".py:" in str(word) else str(word)
    return str(folder / word) if Path(file).suffix and not Path(file).is_absolute() else word


def anchored(options: dict[str, Any], folder: Path) -> Options:
    given = Options(**options)
    if given.baseline or given.against or given.cluster:
        raise pytest.Collector.CollectError(
            "baseline, against and cluster are for `benchkit run`: a test has one kernel"
        )
    plugins, kernels = ([beside(folder, word) for word in words] for words in (given.plugins, given.kernels))
    return replace(given, plugins=plugins, kernels=kernels, reference=beside(folder, given.reference))


def parameters(cases: Callable[[Lab, Lineup], Sequence[Case]], options: Options) -> list[Any]:
    found = []
    try:
        with Lab(options, print) as lab:
            for backend in options.backends or [""]:
                try:
                    lineup = Lineup(lab, replace(options, backends=[backend] * bool(backend)), options.backends)
                except Unavailable as reason:
                    found.append(
                        pytest.param(None, None, id=backend or "wgpu", marks=pytest.mark.skip(reason=str(reason)))
                    )
                    continue
                selected = cases(lab, lineup)
                if len(options.backends) < 2:
                    lineup.require_use({case.op for case in selected})
                found += [
                    pytest.param(case, c, id=f"{case.name}-{c.name}-{c.seat.info.name}")
                    for case in selected
                    for c in lineup.contenders(case)
                ]
    except BadInput as fault:
        raise pytest.Collector.CollectError(str(fault)) from None
    return found


def tests(*specs: Spec, **options: Any) -> Callable[..., None]:
    """A test for each case, backend and kernel: `test_kernels = benchkit.tests("spec.json", backends=["wgpu"])`."""
    folder = Path(inspect.stack(0)[1].filename).parent
    chosen, paths = anchored(options, folder), [beside(folder, spec) for spec in specs]

    @pytest.mark.parametrize(
        ("case", "contender"), parameters(lambda lab, _: select_cases(paths, lab, chosen).cases, chosen)
    )
    def test(case: Case, contender: Contender, benchmark: Any, pytestconfig: pytest.Config) -> None:
        recorder = Recorder.of(pytestconfig)
        benchmark._mode = "benchkit"
        budget = replace(chosen, max_time=options.get("max_time", benchmark._max_time))
        (record,) = trial(case, [contender], "check" if benchmark.disabled else "run", recorder.lab(chosen), budget)
        recorder.records.append(record)
        if record.median:
            hand_over(record, benchmark)
        conclude(record)

    return test  # type: ignore[no-any-return]


def conformance(**options: Any) -> Callable[..., None]:
    """What `benchkit conform` does, as tests: `test_edge_cases = benchkit.conformance(backends=["mine"])`."""
    chosen = anchored(options, Path(inspect.stack(0)[1].filename).parent)

    @pytest.mark.parametrize(
        ("case", "contender"), parameters(lambda _, lineup: suite(chosen, [*lineup.covered]), chosen)
    )
    def test(case: Case, contender: Contender, pytestconfig: pytest.Config) -> None:
        records = Conformer(Recorder.of(pytestconfig).lab(chosen), chosen).perform(case, [contender])
        conclude(min(records, key=lambda record: (not record.failed, record.status != "ok")))

    return test


tests.__test__ = False  # type: ignore[attr-defined]
