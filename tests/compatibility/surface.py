"""Lists the public API and the flags, a line each. `python surface.py` prints them for surface.txt."""

import dataclasses
import inspect

import typer.main

import benchkit
from benchkit.cli import app
from benchkit.engine.options import Options

# Of a Case, these are what an op may rely on.
CASE = [
    "name",
    "op",
    "inputs",
    "outputs",
    "attrs",
    "arguments",
    "vars",
    "signature",
    "mutates",
    "layouts",
    "judged",
    "digest",
    "drawing",
    "listing",
    "is_unspecified",
]


def parameters(name, function):
    for index, p in enumerate(inspect.signature(function).parameters.values()):
        place = f"#{index} " if p.kind <= p.POSITIONAL_OR_KEYWORD else ""
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        yield f"{name}({place}{stars}{p.name}{'' if p.default is p.empty else '=…'})"


def members(name, kind):
    if kind is benchkit.Case:
        yield from (f"Case.{key}" for key in CASE if hasattr(kind, key) or key in kind.__dataclass_fields__)
        return
    if dataclasses.is_dataclass(kind):
        yield from parameters(name, kind)
    yield from (f"{name}.{key}" for key in getattr(kind, "model_fields", ()))
    for key, value in vars(kind).items():
        if not key.startswith(("_", "model_", "fill_")):
            yield f"{name}.{key}" + " (abstract)" * getattr(value, "__isabstractmethod__", False)
            yield from parameters(f"{name}.{key}", value) if inspect.isfunction(value) else ()


def surface():
    for name in benchkit.__all__:
        value = getattr(benchkit, name)
        yield name
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif inspect.isclass(value) and name != "Array":
            yield from members(name, value)
    yield from (
        f"option {field.name}" for field in dataclasses.fields(Options) if field.name not in ("moved", "resume")
    )
    for name, command in typer.main.get_command(app).commands.items():
        yield f"benchkit {name}"
        yield from (f"benchkit {name} {flag}" for p in command.params for flag in p.opts if flag.startswith("-"))


if __name__ == "__main__":
    print(*surface(), sep="\n")
