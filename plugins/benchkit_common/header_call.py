"""A header applied to one case: its numbers, and which memory each variable stands for."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

import benchkit
from benchkit_common.header import Expression, Header, Pass, suggest

Names = Mapping[str, Any]


def match(name: str, known: Iterable[str]) -> str | None:
    """The same name, or else the only one that differs in letter case."""
    alike = [other for other in known if other.lower() == name.lower()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def scalar(place: str, value: Any, dtype: str) -> Any:
    """A NumPy scalar. Nothing wraps, overflows or loses its fraction."""
    if not isinstance(value, int | float):
        raise benchkit.BadInput(f"{place} is one {dtype}, and cannot hold {value!r:.60}")
    if "float" in dtype:
        kind = import_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else np.dtype(dtype).type
        high = float((import_module("ml_dtypes") if dtype == "bfloat16" else np).finfo(kind).max)
        if high < abs(value) < float("inf"):
            raise benchkit.BadInput(f"{place} cannot hold {value!r:.60}: {dtype} ends at {high:.5g}")
        return kind(float(value))
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not low <= value <= high or value != int(value):
        raise benchkit.BadInput(f"{place} cannot hold {value!r:.60}: {dtype} has whole numbers from {low} to {high}")
    return np.dtype(dtype).type(int(value))


def items(place: str, value: Any, count: int) -> list[Any]:
    if not isinstance(value, list | tuple) or len(value) != count:
        raise benchkit.BadInput(f"{place} needs a list of {count}, not {value!r:.60}")
    return list(value)


class Filling:
    """Raises `Unsupported` for a case that the header declines."""

    def __init__(self, header: Header, call: benchkit.Call) -> None:
        self.header, self.call = header, call
        self.bound: set[str] = set()
        for name, layout in call.layouts.items():
            if not (layout.dense or header.strided):
                raise benchkit.Unsupported(f"{name} is strided, and {header.file} does not say `strided = true`")
        self.values = self.settle()
        self.scratch = {
            name: call.device.scratch(max(1, self.count(f"scratch.{name}", size, self.values)))
            for name, size in header.scratch.items()
        }

    def settle(self) -> Names:
        """Requirements see the values, and also guard them: a value may fail on a case that they decline."""
        values, failure = dict(self.call.config), None
        for name, expression in self.header.values.items():
            try:
                values[name] = self.evaluate(f"values.{name}", expression, values)
            except benchkit.BadInput as error:
                failure = failure or error
        for index, expression in enumerate(self.header.requires):
            try:
                holds = self.evaluate(f"requires[{index}]", expression, values)
            except benchkit.BadInput as error:
                raise failure or error from None
            if not holds:
                raise benchkit.Unsupported(f"{self.header.file} requires {expression}")
        if failure:
            raise failure
        return values

    def evaluate(self, key: str, expression: Expression, values: Names) -> Any:
        if isinstance(expression, list):
            return [self.evaluate(f"{key}[{index}]", item, values) for index, item in enumerate(expression)]
        if not isinstance(expression, str):
            return expression
        layouts = self.call.layouts
        has = {name: match(name, layouts) is not None for name in (*layouts, *self.header.optional)}
        strides = {name: layout.strides for name, layout in layouts.items()}
        try:
            return replace(self.call, config=values).evaluate(expression, has=has, strides=strides)
        except benchkit.BadInput as error:
            raise self.header.fault(key, str(error)) from None

    def count(self, key: str, expression: Expression, values: Names) -> int:
        return int(scalar(f"{self.header.file}: {key}", self.evaluate(key, expression, values), "uint64"))

    def extent(self, key: str, expression: Expression, values: Names) -> list[int]:
        value = self.evaluate(key, expression, values)
        sizes = value if isinstance(value, list | tuple) else [value]
        if not 1 <= len(sizes) <= 3:
            raise self.header.fault(key, f"expected one to three sizes, not {len(sizes)}")
        return [int(scalar(f"{self.header.file}: {key}", size, "uint64")) for size in sizes]

    def values_of(self, step: Pass) -> Names:
        values = dict(self.values)
        for name, expression in step.values.items():
            values[name] = self.evaluate(f"{step.key}.values.{name}", expression, values)
        return values

    def offered(self, values: Names) -> Names:
        """All that can fill a name in the shader."""
        return {**self.call.vars, **self.call.attrs, **values}

    def memory(self, place: str, variable: str, declared: str | None) -> Any:
        """The tensor or scratch of a variable with elements of the declared dtype. None for an absent optional one."""
        header, call = self.header, self.call
        alias = match(variable, header.aliases)
        wanted = header.aliases[alias] if alias else variable
        known = {**call.inputs, **call.outputs, **self.scratch}
        name = match(wanted, known)
        if name is None:
            if match(wanted, header.optional):
                return None
            if alias:
                raise header.fault(f"aliases.{alias}", f"no tensor or scratch is {wanted!r}; {suggest(wanted, known)}")
            raise benchkit.BadInput(
                f"{place}: nothing fills `{variable}`. This case has {', '.join(known)}; "
                "name it under `aliases`, `scratch` or `optional` in the header"
            )
        if name in self.scratch:
            if name in call.layouts:
                raise header.fault(f"scratch.{name}", "a tensor has this name")
            return known[name]
        dtype = call.layouts[name].dtype
        if declared not in (None, dtype) and not str(declared).startswith("uint"):  # unsigned words are raw storage
            raise benchkit.Unsupported(f"{place}: `{variable}` is declared as {declared}, but {name} is {dtype}")
        self.bound.add(name)
        return known[name]

    def require_outputs(self) -> None:
        missing = [name for name in self.call.outputs if name not in self.bound]
        if missing and len(missing) == len(self.call.outputs):
            raise self.header.fault("pass", f"no entry point uses an output ({', '.join(missing)})")
        if missing:
            raise benchkit.Unsupported(f"no entry point of {self.header.file} uses the output {missing[0]}")


def unfilled(place: str, name: str, offered: Names) -> benchkit.BadInput:
    return benchkit.BadInput(
        f"{place}: nothing fills `{name}`; add it to the header's `values` ({suggest(name, offered)})"
    )
