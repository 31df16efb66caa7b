"""From traced calls to cases: of a built-in op where one does the same, and else under the `aten` name."""

import re
from collections.abc import Iterable
from typing import Any

from benchkit.errors import BadInput
from benchkit.importers.harvest import Harvest, objection
from benchkit.importers.trace_grammar import Parsed, parse
from benchkit.importers.trace_rows import OPERATOR, Row
from benchkit.ops.examples import Written, gain, shift
from benchkit.spec.faults import Faults
from benchkit.spec.layout import ITEMSIZE

BINARY = {"aten.add.Tensor": "Add", "aten.add.Scalar": "Add", "aten.mul.Tensor": "Mul", "aten.mul.Scalar": "Mul"}


def add_rows(rows: Iterable[Row], source: str, harvest: Harvest) -> None:
    faults, count = Faults(), 0
    for count, row in enumerate(rows, 1):  # noqa: B007
        with faults.at(f"{source}: {row.place}"):
            add_row(row, harvest)
    faults.require(count, f"{source}: the trace has no rows")
    faults.settle()


def add_row(row: Row, harvest: Harvest) -> None:
    if row.fault or not OPERATOR.fullmatch(row.operator):
        raise BadInput(row.fault or f"expected an operator's name, not {row.operator!r:.60}")
    if not (count := re.fullmatch(r"([0-9]{1,15})(\.0*)?", row.count or "1")):
        raise BadInput(f"the count should be a whole number, not {row.count!r:.60}")
    call = parse(row.args)
    operator = row.operator if row.operator.count(".") > 1 else f"{row.operator}.default"
    if not operator.startswith("aten."):
        harvest.skip("not an aten operator", operator)
    elif any(tensor["dtype"] not in ITEMSIZE for tensor in call.inputs.values()):
        harvest.skip("complex tensors", operator)
    else:
        case = built_in(operator, call)
        if case is None or objection(case):
            case = {"op": operator, "inputs": call.inputs, "arguments": {"args": call.args, "kwargs": call.kwargs}}
        model = row.model[:200].encode(errors="replace").decode() or "unnamed"
        harvest.add(case, model, int(count[1]), operator)


def built_in(operator: str, call: Parsed) -> Written | None:
    """The call as a built-in op would have it. That op may still object."""
    args: list[Any] = [
        call.inputs[arg["tensor"]] if isinstance(arg, dict) and "tensor" in arg else arg for arg in call.args
    ]
    match operator, args:
        case _, [{"shape": _} as a, {"shape": _} | int() | float() as b] if operator in BINARY:
            if not isinstance(b, dict):
                if BINARY[operator] == "Mul" and abs(b) > 10_000:  # a mask: N(0,1) would overflow float16
                    a = a | {"dist": "uniform", "scale": 0.5, "offset": 0.5}
                b = {"dtype": a["dtype"], "shape": [], "dist": "constant", "value": b}
            if call.kwargs in ({}, {"alpha": 1}):
                return {"op": BINARY[operator], "inputs": {"A": a, "B": b}}
        case "aten.gelu.default", [{"shape": _} as x] if call.kwargs.keys() <= {"approximate"}:
            return {"op": "Gelu", "inputs": {"X": x}, "attrs": call.kwargs}
        case "aten._softmax.default", [{"shape": _} as x, int(axis), False]:
            return {"op": "Softmax", "inputs": {"input": x}, "attrs": {"axis": axis}}
        case "aten.native_layer_norm.default", [{"shape": _} as x, [_, *_] as row, {"shape": _} as w, b, epsilon]:
            if w["shape"] == row == x["shape"][-len(row) :] and (b is None or (isinstance(b, dict) and "shape" in b)):
                return {
                    "op": "LayerNormalization",
                    "attrs": {"axis": -len(row), "epsilon": epsilon},
                    "inputs": {"X": x, "Scale": w | gain(w["dtype"], row)} | ({"B": like(b)} if b else {}),
                    "outputs": {"Y": {}, "Mean": {}, "InvStdDev": {}},
                }
        case "aten.native_group_norm.default", [{"shape": _} as x, {"shape": _} as w, {"shape": _} as b, *_, groups, e]:
            if "strides" not in x:
                inputs = {"X": x, "gamma": w | gain(w["dtype"], w["shape"]), "beta": like(b)}
                attrs = {"groups": groups, "activation": 0, "channels_last": 0, "epsilon": e}
                return {"op": "GroupNorm", "inputs": inputs, "attrs": attrs}
    return None


def like(bias: Written) -> Written:
    return bias | shift(bias["dtype"], bias["shape"])
