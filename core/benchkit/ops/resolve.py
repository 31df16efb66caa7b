"""Finds each case's op, has the op validate it, and evaluates its metrics."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from benchkit.errors import BadInput, Unsupported, suggest
from benchkit.ops.base import Op
from benchkit.spec.case import Case, scope_of
from benchkit.spec.expressions import evaluate, number
from benchkit.spec.faults import Faults


def bare(name: str) -> str:
    return name.removeprefix("com.microsoft.").removeprefix("ai.onnx.")


def covers(family: str, op: str) -> bool:
    """Whether an op's or a kernel's declared name, such as `Add` or `aten.*`, includes this op."""
    return op.startswith(family[:-1]) if family.endswith("*") else op == family


def family_of(op: str, known: Collection[str]) -> str:
    matches = [family for family in known if covers(family, op)]
    if not matches:
        raise BadInput(f"op: unknown op {op!r}; {suggest(op, known)} (--reference FILE.py:FUNCTION defines a new one)")
    return max(matches, key=lambda family: (family == op, len(family)))


def op_name(case: Case, option: str | None, known: Collection[str]) -> str:
    if case.op or option:
        return bare(case.op or option or "")
    folders = (bare(folder.name) for folder in Path(case.file).absolute().parents) if case.file else ()
    for name in folders:
        if name in known:
            return name
    # The only guess, so that a new op can never change what an old file means.
    if {name.lower() for name in case.inputs} - {"bias"} == {"x", "gamma", "beta", "skip"}:
        return "SkipGroupNorm"
    raise BadInput('op: missing; give "op" in the file or the case, or pass --op')


def resolve(case: Case, op: Op) -> Case:
    try:
        case = op.resolve(case)
    except Unsupported as reason:
        return replace(case, declined=str(reason))
    faults, cost, amounts = Faults(), op.cost(case), {}
    for kind, written in case.metrics.items():
        with faults.at(f"bench.metrics.{kind}"):
            amounts[kind] = evaluate(str(written), scope_of(case.vars, case.attrs, case.layouts), number)
            if amounts[kind] < 0 or isinstance(amounts[kind], bool):
                raise BadInput(f"{written} gives {amounts[kind]}, which is not an amount")
    faults.settle()
    return replace(case, amounts=amounts or cost, moved=cost.get("bandwidth", 0))
