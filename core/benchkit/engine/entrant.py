"""A contender during one trial: its turns on its worker, its time limit, and its record."""

import itertools
import platform
import time
from dataclasses import dataclass, replace
from typing import Any

from benchkit.engine.contender import Contender
from benchkit.engine.fault import Fault
from benchkit.engine.lab import START_LIMIT, Bench, Lab
from benchkit.engine.options import DEFAULT_TIMEOUT, Options
from benchkit.engine.sheets import Sheet
from benchkit.results.record import Hardware, Record
from benchkit.spec.case import Case, Drawn

SLOTS = itertools.count()
STATUS = {"bad": "error", "unavailable": "unsupported"}


@dataclass(frozen=True, eq=False)
class Setting:
    """What all the entrants of a trial share."""

    lab: Lab
    options: Options
    case: Case
    inputs: Sheet
    probe: Sheet
    outputs: Sheet


def blank_record(case: Case, contender: Contender) -> Record:
    info = contender.seat.info
    named = {"name": info.name, "kind": info.kind, "driver": info.driver, "id": info.id}
    return Record(
        case=case.name,
        op=case.op,
        backend=contender.seat.backend.name,
        kernel=contender.kernel.name,
        config=dict(contender.config),
        choice=contender.choice,
        device=Hardware.model_validate({**info.details, **named}),
        status="ok",
        notes=list(contender.notes),
        case_digest=case.digest,
        source_digest=contender.kernel.digest,
        revision=contender.revision and contender.revision.name,
        baseline=contender.baseline and contender.baseline.name,
        machine=platform.node(),
        primary=case.primary,
        moved_bytes=case.moved,
        calls=dict(case.calls),
    )


def mark(record: Record, fault: Fault, phase: str) -> None:
    """A record keeps its first fault, and no time."""
    if record.status == "ok":
        record.status = STATUS.get(fault.status, fault.status)  # type: ignore[assignment]
        record.reason, record.detail, record.phase = fault.reason, fault.detail or None, phase
        record.median = record.interval = record.speedup = record.roof = record.roof_fraction = None
        record.samples, record.metrics = [], {}


class Entrant:
    def __init__(self, setting: Setting, contender: Contender, record: Record) -> None:
        self.setting, self.contender, self.record, self.slot = setting, contender, record, next(SLOTS)
        slow = 10 if contender.seat.info.kind == "emulator" else 1
        self.limit = self.left = setting.options.timeout or DEFAULT_TIMEOUT * slow
        self.phase, self.was_prepared = "load", False
        self.fingerprint = 0

    @property
    def ok(self) -> bool:
        return self.record.status == "ok"

    def note(self, *notes: str) -> None:
        self.record.notes += [note for note in notes if note not in self.record.notes]

    def fail(self, fault: Fault) -> None:
        if fault.status == "timeout":
            fault = Fault("timeout", f"did not finish within {self.limit:g} s (see --timeout)", fault.detail)
        mark(self.record, fault, self.phase)

    def turn(self, method: str, *arguments: Any) -> Any:
        """Calls its worker for this kernel. If that fails, the record says so and the result is None."""
        bench = None
        try:
            if self.ok:
                bench = self.setting.lab.bench(self.contender)
                self.get_ready(bench)
                return self.charged(bench, method, self.slot, *arguments)
        except Fault as fault:
            self.fail(fault)
            # A device error may stick, and a stray write may have hit anything.
            sticky = fault.status == "error" and self.contender.seat.info.kind != "cpu"
            if bench and (sticky or fault.taints):
                bench.child.close()
        return None

    def get_ready(self, bench: Bench) -> None:
        """Prepares the kernel: at first, and again if another kernel has cost it its worker."""
        if bench.staged is self.setting and self.slot in bench.prepared:
            return
        phase, left = self.phase, self.left
        if self.was_prepared:
            self.left = self.limit
        self.load(bench)
        self.phase = "prepare"
        if bench.staged is not self.setting:
            bench.staged, bench.prepared = None, set()
            # Without the values of its outputs, which a worker must not see.
            drawn = {name: values for name, values in self.setting.case.values.items() if isinstance(values, Drawn)}
            case = replace(self.setting.case, asked={}, values=drawn)
            bench.child.call("set_stage", case, self.setting.inputs, timeout=max(START_LIMIT, self.limit))
            bench.staged = self.setting
        self.prepare(bench)
        bench.prepared.add(self.slot)
        self.phase, self.left = (phase, left) if self.was_prepared else ("check", self.left)
        self.was_prepared = True

    def load(self, bench: Bench) -> None:
        self.phase = "load"
        bench.read_files |= bool(self.contender.kernel.source.backend)
        self.charged(bench, "load", self.contender.kernel)

    def prepare(self, bench: Bench) -> None:
        self.charged(bench, "prepare", self.slot, self.contender.kernel, self.contender.config, self.setting.inputs)

    def charged(self, bench: Bench, method: str, *arguments: Any) -> Any:
        start = time.perf_counter()
        try:
            return bench.child.call(method, *arguments, timeout=None if self.setting.options.profile else self.left)
        finally:
            self.last_turn = time.perf_counter() - start
            self.left -= self.last_turn
