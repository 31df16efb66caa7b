"""The check: the spec's inputs into poisoned outputs, then the probe into outputs that look finished."""

import random
from collections.abc import Sequence
from typing import Any

from benchkit.engine.entrant import Entrant, Setting
from benchkit.engine.fault import Fault
from benchkit.engine.lab import START_LIMIT
from benchkit.engine.origin import REFERENCE_LIMIT, origin
from benchkit.engine.sheets import Sheet
from benchkit.engine.verdict import Verdict
from benchkit.engine.worker import Checked

MEMO_FACTOR, MEMO_ROUNDS, MEMO_SLACK = 2.0, 7, 20e-6


class NoVerdict(Fault):
    """The case cannot be judged, whatever the kernel."""


class Check:
    def __init__(self, setting: Setting, seed: int, keep: set[str]) -> None:
        """`keep` names the sheets whose reference will be needed more than once."""
        self.setting, self.seed, self.keep, self.dumped = setting, seed, keep, False
        self.judge, case = setting.lab.judge, setting.case
        self.bound = self.ask("begin", case, *origin(case.op, setting.lab, setting.options), setting.inputs)
        self.judge.post("make_probe", setting.inputs, setting.probe, seed)  # while the first kernel compiles

    def ask(self, method: str, *arguments: Any) -> Any:
        try:
            return self.judge.call(method, *arguments, timeout=max(REFERENCE_LIMIT, self.setting.options.timeout or 0))
        except Fault as fault:
            reason = fault.reason if fault.status in ("bad", "unsupported") else f"the reference failed: {fault}"
            raise NoVerdict(fault.status, reason, fault.detail) from None

    def launch(self, entrant: Entrant, inputs: Sheet, *, poison: bool, cold: bool = False) -> Checked | None:
        return entrant.turn("checked", inputs, self.setting.outputs, poison, cold)  # type: ignore[no-any-return]

    def verdict(self, entrant: Entrant, inputs: Sheet) -> Verdict:
        tolerance = self.setting.options.tolerance
        verdict: Verdict = self.ask("compare", inputs, self.setting.outputs, inputs.role in self.keep, tolerance)
        entrant.record.worst_error = min(max(entrant.record.worst_error or 0, verdict.worst), 1e30)
        entrant.note(*verdict.notes)
        return verdict

    def on_spec(self, entrant: Entrant) -> None:
        setting, record = self.setting, entrant.record
        record.probe_seed, record.tolerance = self.seed, setting.options.tolerance
        record.bound = "override" if record.tolerance else self.bound
        if not (checked := self.launch(entrant, setting.inputs, poison=True)):
            return
        entrant.fingerprint, record.guards = checked.fingerprint, not checked.returned
        if setting.options.dump and not self.dumped:
            self.dumped = True
            self.ask("dump", setting.options.dump, setting.inputs, setting.outputs)
        if (verdict := self.verdict(entrant, setting.inputs)).kind:
            entrant.fail(Fault("wrong", f"{verdict.kind}: {verdict.where}"))

    def on_probe(self, entrant: Entrant, shared: bool, cold: bool = False) -> Checked | None:
        """The inputs change in place, and the outputs stay as this kernel left them."""
        if shared:  # another kernel may have left the probe's own answer there
            self.launch(entrant, self.setting.inputs, poison=True)
        checked = self.launch(entrant, self.setting.probe, poison=False, cold=cold)
        if checked and (verdict := self.verdict(entrant, self.setting.probe)).kind:
            entrant.fail(Fault("wrong", self.explain(entrant, checked, verdict)))
        return checked if entrant.ok else None

    def explain(self, entrant: Entrant, stale: Checked, verdict: Verdict) -> str:
        """A second launch, into poison, tells the shortcuts apart."""
        again = self.launch(entrant, self.setting.probe, poison=True)
        second = self.verdict(entrant, self.setting.probe) if again else verdict
        if second.kind is None:
            kind = "skips work when its output looks done, or on some launches"
        elif second.kind == "wrote nothing":
            kind = "stopped writing its outputs after its first launches"
        elif stale.fingerprint == entrant.fingerprint:
            kind = "replays a cached answer after its inputs changed"
        else:
            kind = f"{verdict.kind} on the probe only (does it sample its statistics, or rely on the spec's values?)"
        return f"{kind}: {verdict.where}"

    def late_sample(self, entrant: Entrant, shared: bool, cold: bool, usual: float) -> None:
        """The probe, met in the course of timing. `usual` is the host's seconds per timed launch."""
        first = self.on_probe(entrant, shared, cold)
        repeat = first and self.launch(entrant, self.setting.probe, poison=True, cold=cold)
        if not (first and repeat):
            return
        if (verdict := self.verdict(entrant, self.setting.probe)).kind:
            entrant.fail(Fault("wrong", f"{verdict.kind} when a launch was repeated: {verdict.where}"))
        elif first.seconds > MEMO_FACTOR * min(usual, repeat.seconds):
            self.rule_out_memo(entrant, cold)

    def rule_out_memo(self, entrant: Entrant, cold: bool) -> None:
        """Noise only ever adds time, so the fastest launch on new values is held against the fastest repeat."""
        pairs: list[tuple[float, float]] = []
        for _ in range(MEMO_ROUNDS):
            if not (pair := entrant.turn("first_and_repeat", self.setting.probe, random.getrandbits(40), cold)):
                return
            pairs.append(pair)
            first, repeat = map(min, zip(*pairs, strict=True))
            if len(pairs) > 1 and first <= MEMO_FACTOR * repeat + MEMO_SLACK:
                return
        reason = f"caches answers: {first / repeat:.1f}× slower on new inputs than on ones that it has seen"
        entrant.fail(Fault("wrong", reason))

    def after_timing(self, sharing: Sequence[Entrant], batch: int) -> None:
        """Inputs and guards must have survived the timed launches of these entrants, who share a worker."""
        if not sharing or not (fault := self.damage(sharing[0])):
            return
        if len(sharing) == 1:
            sharing[0].fail(fault)
        for entrant in sharing:  # each in turn, on mended buffers, to find the culprit
            self.launch(entrant, self.setting.inputs, poison=True)
            entrant.turn("sample", batch, False, self.setting.inputs)
            if entrant.ok and (own := self.damage(entrant)):
                entrant.fail(own)
        if all(entrant.ok for entrant in sharing):
            for entrant in sharing:
                entrant.fail(Fault("error", f"one of the kernels timed together {fault}; run each alone"))
        self.setting.lab.benches[sharing[0].contender.worker].child.close()

    def damage(self, entrant: Entrant) -> Fault | None:
        bench = self.setting.lab.benches[entrant.contender.worker]
        try:
            if bench.child.alive and bench.staged is self.setting:
                bench.child.call("verify", timeout=START_LIMIT)
        except Fault as fault:
            return fault
        return None
