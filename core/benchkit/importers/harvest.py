"""The cases that an import has found, with equal calls merged, and an account of what it left out."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchkit.errors import BadInput, Note, suggest
from benchkit.ops import BUILT_IN
from benchkit.ops.examples import Written
from benchkit.ops.resolve import bare
from benchkit.spec.case import digest
from benchkit.spec.faults import Faults
from benchkit.spec.layout import ITEMSIZE
from benchkit.spec.load import cases_of

MAX_LISTED = 8


@dataclass(frozen=True, kw_only=True)
class Settings:
    ops: Sequence[str] = ()
    models: Sequence[str] = ()
    top: int | None = None
    dims: Mapping[str, int] = field(default_factory=dict)
    activation: tuple[int, ...] = (1, 64, 64)
    dtype: str = "float16"


@dataclass
class Harvest:
    settings: Settings = field(default_factory=Settings)
    found: dict[str, Written] = field(default_factory=dict)
    skipped: dict[str, Counter[str]] = field(default_factory=dict)
    """By reason, how many of what."""
    notes: list[str] = field(default_factory=list)
    used: int = 0
    has_weights: bool = False
    seen_ops: set[str] = field(default_factory=set)
    seen_models: set[str] = field(default_factory=set)

    def skip(self, reason: str, what: str = "") -> None:
        self.skipped.setdefault(reason, Counter())[what] += 1

    def add(self, case: Written, model: str, calls: int = 1, origin: str = "") -> None:
        """`origin` is the op's name in the file, by which it may be filtered too."""
        names, wanted = {case["op"], origin or case["op"]}, self.settings
        self.seen_ops |= names
        self.seen_models.add(model)
        if wanted.ops and not any(names_op(word, name) for word in wanted.ops for name in names):
            return self.skip("not the --op asked for")
        if wanted.models and not any(word.lower() in model.lower() for word in wanted.models):
            return self.skip("not the --model asked for")
        self.used += 1
        work = {key: value for key, value in case.items() if key != "name" and value not in ({}, None)}
        key = digest(work)
        if key not in self.found:
            self.found[key] = {"name": f"{label(case)}-{key[:8]}", **work, "inputs": case["inputs"], "calls": {}}
        counts = self.found[key]["calls"]
        counts[model] = min(counts.get(model, 0) + calls, 2**62)
        return None

    def cases(self) -> list[Written]:
        cases = list(self.found.values())
        if self.settings.top:
            cases = sorted(cases, key=traffic, reverse=True)[: self.settings.top]
        return cases

    def account(self) -> Iterator[str]:
        """What was made, and what was left out and why."""
        yield from dict.fromkeys(self.notes)
        for reason, what in self.skipped.items():
            yield f"skipped {what.total():,}: {reason}" + (f" ({listing(what)})" if any(what) else "")
        cases = self.cases()
        if len(cases) < len(self.found):
            share = sum(map(traffic, cases)) / max(1, sum(map(traffic, self.found.values())))
            yield f"--top left out {len(self.found) - len(cases):,} cases; those kept are {share:.0%} of calls × bytes"
        if cases:
            ops = listing(Counter(case["op"] for case in cases))
            yield Note(f"made {len(cases):,} case{'s' * (len(cases) > 1)} from {self.used:,} found: {ops}")

    def require_matches(self) -> None:
        faults = Faults()
        for word in self.settings.ops if self.seen_ops else ():
            known = any(names_op(word, name) for name in self.seen_ops)
            faults.require(known, f"--op: no op {word!r} in the files; {suggest(word, sorted(self.seen_ops))}")
        for word in self.settings.models:
            known = any(word.lower() in model.lower() for model in self.seen_models)
            faults.require(known, f"--model: no model {word!r} in the files; {suggest(word, sorted(self.seen_models))}")
        faults.settle()


def names_op(word: str, name: str) -> bool:
    """`aten.mm` names every overload."""
    return bare(word) == name or name.startswith(f"{word}.")


def listing(counts: Counter[str]) -> str:
    shown = ", ".join(f"{name} ×{count:,}" for name, count in counts.most_common(MAX_LISTED))
    return shown + (f", and {len(counts) - MAX_LISTED:,} more" if len(counts) > MAX_LISTED else "")


def nbytes(tensor: Written) -> Any:
    return math.prod(tensor["shape"]) * ITEMSIZE[tensor["dtype"]]


def traffic(case: Written) -> Any:
    return sum(case["calls"].values()) * sum(map(nbytes, case["inputs"].values()))


def label(case: Written) -> str:
    op = case["op"].removeprefix("aten.").removesuffix(".default")
    largest = max(case["inputs"].values(), key=nbytes, default=None)
    shape = largest and ("x".join(map(str, largest["shape"])) or "scalar")
    return f"{op}-{shape}-{largest['dtype'].replace('float', 'f')}" if largest else str(op)


def objection(case: Written) -> str | None:
    """Why a case of a built-in op would not load, if it would not."""
    faults = Faults()
    try:
        for built in cases_of({"cases": [case | {"name": "case"}]}, "", Path(), faults):
            BUILT_IN[built.op].resolve(built)
    except BadInput as refusal:
        faults.errors += refusal.args
    return faults.errors[0].removeprefix(": case 'case': ") if faults.errors else None
