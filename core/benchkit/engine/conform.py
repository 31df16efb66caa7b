"""`conform`: edge cases at every tunable value, a test of the device itself, and failures made small."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchkit.engine.contender import Contender
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.engine.trial import trial
from benchkit.errors import BadInput, suggest
from benchkit.ops import BUILT_IN
from benchkit.ops.edge_cases import Recipe, edge_cases
from benchkit.ops.examples import Written, example
from benchkit.ops.resolve import bare, resolve
from benchkit.results.record import Record
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.load import cases_of

DEVICE_TEST = "the device's wait and clock"
SHRUNK_PER_KERNEL, SHRINK_TRIALS, EMULATED_ELEMENTS = 2, 60, 150_000


def resolved(written: Written) -> Case:
    faults = Faults()
    cases = cases_of({"cases": [written]}, "conform", Path(), faults)
    faults.settle()
    return resolve(cases[0], BUILT_IN[cases[0].op])


def suite(options: Options, covered: Sequence[str]) -> list[Case]:
    """The cases for the ops that the chosen kernels cover."""
    if options.op and bare(options.op) not in BUILT_IN:
        raise BadInput(f"--op: conform has edge cases for built-in ops only; {suggest(options.op, BUILT_IN)}")
    if not options.op and "*" in covered:
        raise BadInput("--op: say which op the kernel's file computes")
    ops = [bare(options.op)] if options.op else [op for op in BUILT_IN if op in covered]
    if not ops:
        raise BadInput("conform has edge cases for built-in ops only, and no chosen kernel is for one")
    device = example("Add" if "Add" in ops else ops[0], [1, 256, 128, 128], "float32") | {"name": DEVICE_TEST}
    written = [*(case for op in ops for case in edge_cases(op, options.seed)), device]
    cases = [resolved(case) for case in written if (options.match or "") in case["name"]]
    if not cases:
        raise BadInput(f"-k: no case's name contains {options.match!r}")
    return cases


def variants(contender: Contender, number: int, fixed: Sequence[str]) -> Iterator[Contender]:
    """The default config, and one other: over an op's cases each value of each tunable comes up in turn."""
    yield contender
    others = [
        {name: value}
        for name, values in contender.kernel.tunables.items()
        for value in values
        if value != contender.config[name] and name not in fixed
    ]
    for change in others[number % min(len(others), 16) :: 16] if others else ():
        yield replace(contender, config={**contender.config, **change}, choice="set")


def no_emulators(contenders: Iterable[Contender], why: str) -> list[Contender]:
    return [replace(c, declined=why) if c.seat.info.kind == "emulator" else c for c in contenders]


class Conformer:
    def __init__(self, lab: Lab, options: Options) -> None:
        self.lab, self.options = lab, options
        self.shrunk: Counter[tuple[str, str]] = Counter()

    def perform(self, case: Case, contenders: Sequence[Contender]) -> list[Record]:
        if case.name == DEVICE_TEST:
            first = {str(c.seat): c for c in reversed(contenders)}.values()
            return trial(
                case, no_emulators(first, "an emulator has no clock to test"), "examine", self.lab, self.options
            )
        if max(layout.size for layout in case.inputs.values()) > EMULATED_ELEMENTS:
            contenders = no_emulators(contenders, "a case at a device's limits would take an emulator many minutes")
        everyone = [v for c in contenders for v in variants(c, case.vars["number"], list(self.options.tunables))]
        records = trial(case, everyone, "check", self.lab, self.options)
        for contender, record in zip(everyone, records, strict=True):
            key = case.op, contender.name
            if record.failed and self.shrunk[key] < SHRUNK_PER_KERNEL:
                self.shrunk[key] += 1
                record.reproducer = self.shrink(case, contender, record)
        return records

    def shrink(self, case: Case, contender: Contender, failure: Record) -> dict[str, Any]:
        """The simplest recipe that still fails with the same status. A hang is too slow to try again."""
        recipe, reason = Recipe(**case.vars["recipe"]), failure.reason
        options, waiting = replace(self.options, probe_seed=failure.probe_seed), list(recipe.simpler())
        for _ in range(SHRINK_TRIALS if failure.status != "timeout" else 0):
            if not waiting:
                break
            candidate = waiting.pop(0)
            (record,) = trial(resolved(candidate.written("shrinking")), [contender], "check", self.lab, options)
            if record.status == failure.status:
                recipe, reason, waiting = candidate, record.reason, list(candidate.simpler())
        flags = ["--backend", str(contender.seat), "--kernel", failure.kernel, "--probe-seed", str(failure.probe_seed)]
        flags += [word for plugin in self.options.plugins for word in ("--plugin", str(plugin))]
        flags += [f"--set={name}={value}" for name, value in contender.config.items() if contender.choice == "set"]
        flags += [f"--{name}={value}" for name, value in (failure.tolerance or {}).items()]
        note = {"note": f"{failure.status}: {reason}", "flags": shlex.join(flags)}
        return recipe.written(f"{case.name} shrunk") | {"provenance": note}
