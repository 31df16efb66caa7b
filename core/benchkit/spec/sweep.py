"""Sweeps, and vars that are expressions."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

from benchkit.errors import BadInput
from benchkit.spec.expressions import evaluate

MAX_SWEEP = 10_000
USES_ARGS = re.compile(r"""\bargs\s*(?:\.\s*(\w+)|\[\s*['"]([^'"]*))""")


def rows(sweep: Any) -> list[dict[str, Any]]:
    if sweep is None:
        return [{}]
    count = len(sweep) if isinstance(sweep, list) else math.prod(map(len, sweep.values()))
    if count > MAX_SWEEP:
        raise BadInput(f"sweep: expands to more than the limit of {MAX_SWEEP} cases")
    if isinstance(sweep, list):
        return sweep
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def row_name(name: str, row: Mapping[str, Any]) -> str:
    return f"{name}[{','.join(f'{key}={value}' for key, value in row.items())}]" if row else name


def needs(value: Any) -> set[str]:
    """The vars that a value uses. A string is an expression if it uses one, and plain text otherwise."""
    return {dotted or quoted for dotted, quoted in USES_ARGS.findall(value)} if isinstance(value, str) else set()


def settle(value: Any, args: Mapping[str, Any]) -> Any:
    return evaluate(value, {"args": args}, plain) if needs(value) else value


def plain(value: Any) -> Any:
    """Keeps values from growing as one var is built from others."""
    if isinstance(value, Mapping) or (isinstance(value, list) and any(isinstance(v, Mapping | list) for v in value)):
        raise BadInput("must give a number, a string or a flat list")
    return value


def settle_vars(written: Mapping[str, Any]) -> dict[str, Any]:
    """Evaluates the vars that are expressions, in whatever order they depend on each other."""
    args: dict[str, Any] = {}
    waiting = {name: needs(value) for name, value in written.items()}
    while waiting:
        ready = [name for name, used in waiting.items() if not used & waiting.keys()]
        if not ready:
            raise BadInput(f"vars: {', '.join(waiting)} depend on each other in a circle")
        for name in ready:
            try:
                args[name] = settle(written[name], args)
            except BadInput as error:
                raise BadInput(f"vars.{name}: {error}") from None
            del waiting[name]
    return args
