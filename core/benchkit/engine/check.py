"""The check: the spec's inputs into poisoned outputs, then the probe into outputs that look finished."""

from typing import Any

from benchkit.engine.entrant import Entrant, Setting
from benchkit.engine.fault import Fault
from benchkit.engine.origin import REFERENCE_LIMIT, origin
from benchkit.engine.sheets import Sheet
from benchkit.engine.verdict import Verdict
from benchkit.engine.worker import Checked


class Check:
    def __init__(self, setting: Setting, seed: int, keep: set[str]) -> None:
        """`keep` names the sheets whose reference will be needed more than once."""
        self.setting, self.seed, self.keep, self.dumped = setting, seed, keep, False
        source, family = origin(setting.case.op, setting.lab, setting.options)
        self.judge = setting.lab.judge_for(source)
        self.bound = self.ask("begin", setting.case, source, family, setting.inputs)
        self.judge.post("make_probe", setting.inputs, setting.probe, seed)  # while the first kernel compiles

    def ask(self, method: str, *arguments: Any) -> Any:
        """A fault here is the case's, whatever the kernel, and ends the trial."""
        try:
            return self.judge.call(method, *arguments, timeout=max(REFERENCE_LIMIT, self.setting.options.timeout or 0))
        except Fault as fault:
            reason = fault.reason if fault.status in ("bad", "unsupported") else f"the reference failed: {fault}"
            raise Fault(fault.status, reason, fault.detail) from None

    def launch(
        self, entrant: Entrant, inputs: Sheet, *, poison: bool, cold: bool = False, n: int = 1
    ) -> Checked | None:
        return entrant.turn("checked", inputs, self.setting.outputs, poison, cold, n)  # type: ignore[no-any-return]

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
        if record.tolerance:
            entrant.note(
                "checked with --rtol {rtol:g} --atol {atol:g}, and not the op's own bound".format(**record.tolerance)
            )
        elif self.bound == "empirical":
            entrant.note("the bound is empirical: a small multiple of the reference's own error")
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
