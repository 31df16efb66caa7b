"""From spec files to the resolved cases that the options select."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchkit.engine import room
from benchkit.engine.fault import Fault
from benchkit.engine.lab import Lab
from benchkit.engine.options import Options
from benchkit.engine.origin import REFERENCE_LIMIT, origin
from benchkit.errors import BadInput, suggest
from benchkit.ops import BUILT_IN
from benchkit.ops.resolve import op_name, resolve
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.load import cases_of


@dataclass(frozen=True)
class Document:
    """A parsed spec, the name that messages give it, and the folder that its `.npy` files are in."""

    content: Any
    name: str
    folder: Path


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    left_out: int = 0
    """Cases that the preset left out."""
    preset: str = "all"


def select(documents: Iterable[Document], lab: Lab, options: Options, faults: Faults) -> Selection:
    chosen, everything, left_out = [], [], 0
    for document in documents:
        cases = cases_of(document.content, document.name, document.folder, faults)
        preset = options.preset or ("smoke" if any(case.preset == "smoke" for case in cases) else "all")
        for case in cases:
            matches = (options.match or "") in case.name
            wanted = matches and preset in ("all", case.preset)
            left_out += matches and not wanted
            everything.append(case)
            with faults.at(case.place):
                case = resolved(case, lab, options, wanted)
                faults.warnings += [f"{case.place}: {warning}" for warning in case.warnings]
                if wanted:
                    chosen.append(case)
    for warning in dict.fromkeys(faults.warnings):
        lab.say(warning)
    faults.settle()
    if not chosen:
        raise BadInput(why_none(everything, options, left_out))
    return Selection(with_unique_names(chosen), left_out, options.preset or "smoke")


def resolved(case: Case, lab: Lab, options: Options, wanted: bool) -> Case:
    """A plugin's op is asked in the judge's process, and only about cases that will run."""
    named = options.op or (options.reference and options.reference.rpartition(":")[2])
    case = replace(case, op=op_name(case, named, lab.catalog.ops))
    source, family = origin(case.op, lab, options)
    if family in BUILT_IN:
        return resolve(case, BUILT_IN[family])
    if not wanted:
        return case
    if options.reference and (reason := room.too_big_for_machine(case, [], False, 0)):  # resolving makes its inputs
        return replace(case, declined=reason)
    try:
        return lab.judge_for(source).call("resolve", case, source, family, timeout=REFERENCE_LIMIT)  # type: ignore[no-any-return]
    except Fault as fault:
        if fault.status == "unavailable":
            return replace(case, declined=fault.reason)
        raise BadInput(*(fault.reason.splitlines() if fault.status == "bad" else [f"{source}: {fault}"])) from None


def why_none(cases: Sequence[Case], options: Options, left_out: int) -> str:
    presets = sorted({case.preset for case in cases if case.preset})
    if options.preset not in (None, "all", *presets):
        return f"--preset: no case has the preset {options.preset!r}; {suggest(str(options.preset), [*presets, 'all'])}"
    if left_out:
        return f"-k: {options.match!r} matches only cases outside the preset; add --preset all"
    return f"-k: no case's name contains {options.match!r}"


def with_unique_names(cases: Sequence[Case]) -> list[Case]:
    """A case that two files share runs once. Different cases of one name take their file's name in front."""
    if len({case.name for case in cases}) == len(cases):
        return list(cases)
    distinct = list({(case.name, case.digest, demands(case)): case for case in cases}.values())
    count = Counter(case.name for case in distinct)
    return [replace(case, name=f"{case.file}:{case.name}") if count[case.name] > 1 else case for case in distinct]


def demands(case: Case) -> tuple[Any, ...]:
    """What a case asks of its outputs beyond the op's own bound."""
    return tuple((name, own.given.identity, own.atol, own.rtol) for name, own in case.asked.items() if own.given)
