"""The heart of benchkit: one case, some contenders, and a record for each."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Literal

from benchkit.engine import locks, room
from benchkit.engine.check import Check
from benchkit.engine.contender import Contender
from benchkit.engine.entrant import Entrant, Setting, blank_record, mark
from benchkit.engine.fault import Fault
from benchkit.engine.lab import Lab
from benchkit.engine.measure import measure
from benchkit.engine.options import Options
from benchkit.results.record import Record
from benchkit.spec.case import Case

Mode = Literal["check", "run", "examine"]
PRIVATE_PER_HEAT = 4
KEEP_ELEMENTS = 1 << 20


def trial(case: Case, contenders: Sequence[Contender], mode: Mode, lab: Lab, options: Options) -> list[Record]:
    records = [blank_record(case, contender) for contender in contenders]
    keep = references_to_keep(case, len(contenders), mode)
    decline_what_cannot_run(case, contenders, records, mode, len(keep))
    if not any(record.status == "ok" for record in records):
        return records
    try:
        sheets = {"inputs": case.inputs, "probe": case.inputs, "outputs": case.judged}
        setting = Setting(lab, options, case, *(lab.sheets.sheet(*sheet) for sheet in sheets.items()))
        entrants = [Entrant(setting, c, r) for c, r in zip(contenders, records, strict=True) if r.status == "ok"]
        devices = [entrant.contender.seat.info for entrant in entrants if is_timed(entrant, mode) or mode == "examine"]
        with locks.exclusive(devices, lab.say):
            check = Check(setting, secrets.randbits(32) if options.probe_seed is None else options.probe_seed, keep)
            for heat in heats(entrants):
                run_heat(heat, check, mode)
                lab.clear_benches()
    except Fault as fault:
        for record in records:
            if fault.status == "bad" and record.status != "unsupported":
                record.status, record.bad_case = "ok", True  # no kernel is to blame for the case
            mark(record, Fault("unsupported", f"{case.place}: {fault}") if record.bad_case else fault, "check")
    lab.tidy()
    return records


def heats(entrants: Sequence[Entrant]) -> Iterator[list[Entrant]]:
    """Everyone at once, unless that takes too many processes. A baseline then runs again with each heat."""
    files = list(
        dict.fromkeys(e.contender.private for e in entrants if e.contender.private and not e.contender.revision)
    )
    turn = {file: index // PRIVATE_PER_HEAT for index, file in enumerate(files)}
    twins = {id(e.contender.baseline): turn.get(e.contender.private, 0) for e in entrants if e.contender.baseline}
    for number in range(max(turn.values(), default=0) + 1):
        heat = [
            e
            for e in entrants
            if number == (twins.get(id(e.contender), 0) if e.contender.revision else turn.get(e.contender.private, 0))
        ]
        wanted = [e.contender.baseline for e in heat]
        again = [e for e in entrants if e.ok and e not in heat and e.contender in wanted]
        yield heat + [Entrant(e.setting, e.contender, blank_record(e.setting.case, e.contender)) for e in again]


def run_heat(entrants: Sequence[Entrant], check: Check, mode: Mode) -> None:
    for entrant in entrants:
        check.on_spec(entrant)
    for entrant in entrants:
        if entrant.ok and not is_timed(entrant, mode):
            check.on_probe(entrant, shared=sum(e.contender.worker == entrant.contender.worker for e in entrants) > 1)
        if entrant.ok and mode == "run" and entrant.contender.seat.info.kind == "emulator":
            entrant.note("checked only: an emulator is never timed")
        elif mode == "examine":
            entrant.turn("examine", check.setting.inputs)
        elif entrant.ok and check.setting.options.profile:
            profile(entrant)
    if timed := [entrant for entrant in entrants if entrant.ok and is_timed(entrant, mode)]:
        measure(timed, check)  # which ends with the probe, as a late sample


def is_timed(entrant: Entrant, mode: Mode) -> bool:
    return mode == "run" and entrant.contender.seat.info.kind != "emulator" and not entrant.setting.options.profile


def profile(entrant: Entrant) -> None:
    """After the check's launches, which have warmed it."""
    entrant.phase = "time"
    entrant.turn("profile", f"{entrant.setting.case.name} {entrant.contender.name}", entrant.setting.inputs)
    entrant.note("launched once for a profiler, and not timed")


def references_to_keep(case: Case, contenders: int, mode: Mode) -> set[str]:
    """A large reference that is needed once is worked in passing, and never held whole."""
    if contenders > 1 or sum(layout.size for layout in case.judged.values()) <= KEEP_ELEMENTS:
        return {"inputs", "probe"}
    return {"probe"} if mode == "run" else set()


def decline_what_cannot_run(
    case: Case, contenders: Sequence[Contender], records: Sequence[Record], mode: Mode, references: int
) -> None:
    machine = room.too_big_for_machine(case, contenders, mode == "run", references)
    for contender, record in zip(contenders, records, strict=True):
        device = room.too_big_for_device(case, contender.seat.info, mode == "run")
        if reason := case.declined or contender.declined or device or machine:
            mark(record, Fault("unsupported", reason), "prepare")
