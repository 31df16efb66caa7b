"""From a parsed spec to its cases. The ops have not seen them yet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from benchkit.errors import BadInput, suggest
from benchkit.spec import schema, sweep, tensors
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults

MAX_CASES = 200_000

P = TypeVar("P", bound=schema.Part)


def cases_of(document: Any, source: str, folder: Path, faults: Faults) -> list[Case]:
    """The cases that are well formed. What is wrong with the others goes into `faults`."""
    if not isinstance(document, dict) or not isinstance(document.get("cases"), list) or not document["cases"]:
        faults.errors.append(f'{source}: a spec is an object with a list of one or more "cases"')
        return []
    head = validate(schema.Head, {k: v for k, v in document.items() if k != "cases"}, source, faults)
    if head is None:  # its cases are still checked, against as much of it as makes sense
        head = schema.Head.model_construct(op=document.get("op") if isinstance(document.get("op"), str) else None)
    cases: dict[str, Case] = {}
    names = set()
    for number, written in enumerate(document["cases"], 1):
        name = written.get("name") if isinstance(written, dict) else None
        place = f"{source}: case {name!r:.200}" if isinstance(name, str) else f"{source}: case {number}"
        faults.require(place not in names or len(place) > 200 or "sweep" in written, f"{place}: name: used twice")
        names.add(place)
        entry = validate(schema.Entry, written, place, faults)
        if entry is None:
            continue
        with faults.at(place):
            for row in sweep.rows(entry.sweep):
                if case := build(entry, row, head, source, folder, faults):
                    faults.require(case.name not in cases, f"{case.place}: name: used twice")
                    cases[case.name] = case
        if not faults.require(len(cases) <= MAX_CASES, f"{source}: more than the limit of {MAX_CASES} cases"):
            return []
    return list(cases.values())


def validate(model: type[P], written: Any, place: str, faults: Faults) -> P | None:
    try:
        part = model.model_validate(written)
    except ValidationError as invalid:
        faults.errors += [f"{place}: {describe(error)}" for error in invalid.errors()]
        return None
    faults.warnings += [f"{place}: {warning}" for warning in unknown_keys(part, "")]
    return part


def describe(error: Any) -> str:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"]).lstrip(".")
    if error["type"] == "missing":
        near = suggest(str(error["loc"][-1]), error["input"])
        cause = "missing" + (f" (is {near[13:-1]} a misspelling?)" if near.endswith("?") else "")
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type"):
        cause = f"should be an object, not {error['input']!r:.60}"
    else:
        cause = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r:.60}"
    return f"{path}: {cause}" if path else cause


def unknown_keys(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, schema.Part):
        for key in value.model_extra or ():
            yield f"unknown key {path + key!r}; {suggest(key, type(value).model_fields)}"
        for key in ("inputs", "outputs", "bench", "metrics"):
            yield from unknown_keys(value.__dict__.get(key), f"{path}{key}.")
    elif isinstance(value, dict | list):
        for place, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from unknown_keys(item, f"{path}{place}.")


def build(
    entry: schema.Entry, row: dict[str, Any], head: schema.Head, source: str, folder: Path, faults: Faults
) -> Case | None:
    name = sweep.row_name(entry.name, row)
    if len(name) > 2000:
        raise BadInput("sweep: its values make a name of more than 2000 characters")
    place, before = f"{source}: case {name!r}", len(faults.errors)
    args = sweep.settle_vars({**entry.vars, **row})
    inputs, values, asked, attrs = {}, {}, {}, {}
    for key, value in entry.attrs.items():
        with faults.at(f"{place}: attrs.{key}"):
            attrs[key] = sweep.settle(value, args)
    scope = {"args": args, "attrs": attrs}
    for key, tensor in entry.inputs.items():
        with faults.at(f"{place}: inputs.{key}"):
            inputs[key] = tensors.layout_of(tensor, scope)
            values[key] = tensors.values_of(key, tensor, inputs[key], folder)
        faults.warnings += [f"{source}: case {entry.name!r}: inputs.{key}: {w}" for w in tensors.unused_keys(tensor)]
    for key, output in entry.outputs.items():
        with faults.at(f"{place}: outputs.{key}"):
            asked[key] = tensors.asked_of(output, scope, folder)
    metrics = {metric.type: metric.value for metric in entry.bench.metrics}
    faults.require(len(metrics) == len(entry.bench.metrics), f"{place}: bench.metrics: a type is given twice")
    if len(faults.errors) > before:
        return None
    return Case(
        name=name,
        op=entry.op or head.op or "",
        inputs=inputs,
        values=values,
        attrs=attrs,
        asked=asked,
        arguments=entry.arguments,
        vars=args,
        metrics=metrics,
        tunables=head.tunableSpace,
        preset=entry.preset,
        primary=entry.bench.primary,
        calls=entry.calls,
        file=source,
    )
