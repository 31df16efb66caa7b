"""The flags that several commands share. Each parameter is named for the option that it sets."""

import functools
import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from benchkit.errors import BadInput

Command = Callable[..., None]


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    json = "json"


def percentage(text: str) -> float:
    """The sign is required: a bare 10 or 0.1 could mean either."""
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)? ?%", text):
        raise BadInput(f"--max-slowdown: should be a percentage such as 10%, not {text!r}")
    return float(text[:-1]) / 100


def flag(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Specs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SPEC]...", help="Files, or names of bundled specs. Default: skip_group_norm."),
]
Plugins = Annotated[list[str] | None, flag("--plugin", "FILE.py", "Load a plugin from a file. Repeatable.")]
Storage = Annotated[Path, flag("--storage", "DIR", "Saved runs and tuning winners. Default: .benchmarks.")]
Match = Annotated[str | None, flag("-k", "TEXT", "Only cases whose name contains this.")]
FormatFlag = Annotated[Format, flag("--format", None, "What goes to standard output. Default: table.")]
MaxSlowdown = Annotated[str | None, flag("--max-slowdown", "10%", "Fail if a case is surely slower than this.")]
Strict = Annotated[bool, flag("--fail-inconclusive", None, "Also fail if a case may be slower.")]
Backends = Annotated[
    list[str] | None,
    flag("--backend", "NAME[:DEVICE]", "Repeatable; default wgpu. DEVICE is an index or part of a name."),
]


def judging(
    backends: Backends = None,
    kernels: Annotated[
        list[str] | None, flag("--kernel", "NAME", "Repeatable. Default: the op's default kernels.")
    ] = None,
    plugins: Plugins = None,
    op: Annotated[str | None, flag("--op", "OP", "The op, where the spec names none.")] = None,
    preset: Annotated[str | None, flag("--preset", "NAME|all", "Default: smoke if the spec has it, else all.")] = None,
    match: Match = None,
    tunables: Annotated[list[str] | None, flag("--set", "TUNABLE=VALUE", "Fix a tunable. Repeatable.")] = None,
    timeout: Annotated[float | None, flag("--timeout", "SECONDS", "Per kernel and case. Default: 120.")] = None,
    rtol: Annotated[float | None, flag("--rtol", "R", "Replace the bound by atol + rtol·|wanted|.")] = None,
    atol: Annotated[float | None, flag("--atol", "A", "See --rtol.")] = None,
    probe_seed: Annotated[int | None, flag("--probe-seed", "N", "Repeat the probe of an earlier record.")] = None,
    json: Annotated[Path | None, flag("--json", "FILE", "Write the results as pytest-benchmark JSON.")] = None,
    kind: FormatFlag = Format.table,
    resume: Annotated[bool, flag("--resume", None, "Keep what an unfinished run of this command had done.")] = False,
    verbose: Annotated[bool, flag("--verbose", None, "Show what kernels and drivers print.")] = False,
) -> None: ...


def timing(
    max_time: Annotated[
        float | None, flag("--max-time", "SECONDS", "Sampling per kernel and case. Default: 1.")
    ] = None,
    cache: Annotated[str | None, flag("--cache", "cold|warm", "Default: cold on a GPU, warm elsewhere.")] = None,
    save: Annotated[str | None, flag("--save", "NAME", "Add the run to the history.")] = None,
    storage: Storage = Path(".benchmarks"),
) -> None: ...


def takes(*groups: Command) -> Callable[[Command], Command]:
    """Adds the groups' flags to a command, which gets them all as keywords."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if value is not None})

        found = [p for function in (*groups, command) for p in inspect.signature(function).parameters.values()]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in found if p.kind != p.VAR_KEYWORD]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate
