"""A bare shader's header: where it is, and what it says. `header_call` applies one to a case."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import benchkit

MAX_FILE, MAX_HEADER, MAX_DOTS = 1 << 20, 1 << 15, 256
OPENING, CLOSING = "/// benchkit", "///"
KEYS = ("op", "requires", "strided", "optional", "tunables", "values", "aliases", "scratch", "pass")
RESERVED = ("args", "attrs", "shapes", "dtypes", "strides", "has", "true", "false", "True", "False")
KINDS = {str: "a string", int: "an integer", float: "a float", bool: "true or false", list: "a list", dict: "a table"}
SCALAR = (str, int, float, bool)

Expression = Any
"""A string in the spec's language, a number, a boolean, or a list of these."""


class CompileError(SyntaxError):
    """Its first line names the user's file and line. As a SyntaxError, it gets no Python line in the record."""


@dataclass(frozen=True)
class Pass:
    key: str
    """How messages name it."""
    entry: str
    groups: Expression
    block: Expression
    shared: Expression
    values: Mapping[str, Expression]


@dataclass(frozen=True)
class Header:
    file: str
    op: str
    requires: tuple[str, ...]
    strided: bool
    optional: tuple[str, ...]
    tunables: Mapping[str, list[Any]]
    values: Mapping[str, Expression]
    aliases: Mapping[str, str]
    scratch: Mapping[str, Expression]
    passes: tuple[Pass, ...]

    def fault(self, key: str, cause: str) -> benchkit.BadInput:
        return benchkit.BadInput(f"{self.file}: {key}: {cause}")


def suggest(word: str, known: Iterable[str]) -> str:
    names = {name.lower()[:100]: name for name in known}
    if nearest := difflib.get_close_matches(word.lower()[:100], list(names)[:500], n=1):
        return f"did you mean {names[nearest[0]]!r}?"
    return "known: " + (", ".join(list(names.values())[:20]) or "none")


def read_text(path: Path) -> str:
    """The same text, whichever encoding and line ends an editor saved it with."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE + 1)
    except OSError as error:
        raise benchkit.BadInput(f"{path.name}: {error.strerror}") from None
    if len(data) > MAX_FILE:
        raise benchkit.BadInput(f"{path.name}: larger than {MAX_FILE:,} bytes")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif 0 in data[:2]:  # UTF-16 with no mark
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    text = data.decode(encoding, errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise benchkit.BadInput(f"{path.name}: not a text file in UTF-8 or UTF-16")
    return text


def uncommented(line: str) -> tuple[str, str]:
    """The comment mark that starts a line, and the rest."""
    line = line.strip()
    mark = next((mark for mark in ("//", "/*", "*") if line.startswith(mark) and not line.startswith("///")), "")
    return mark, line[len(mark) :].strip()


def comment_block(file: str, source: str) -> tuple[str, int] | None:
    """The TOML in a comment, and how many lines come before it."""
    lines = [uncommented(line) for line in source.split("\n")]
    starts = [number for number, (_, text) in enumerate(lines, 1) if text == OPENING]
    if not starts:
        return None
    if len(starts) > 1:
        raise benchkit.BadInput(f"{file}:{starts[1]}: a second header; the first is on line {starts[0]}")
    body: list[str] = []
    for mark, text in lines[starts[0] :]:
        if text.removesuffix("*/").strip() == CLOSING:
            return "\n".join(body), starts[0]
        if lines[starts[0] - 1][0] == "//" and text and not mark:
            break
        body.append(text)
    raise benchkit.BadInput(f"{file}:{starts[0]}: the header is not closed; end it with the line `// {CLOSING}`")


def parse_toml(file: str, text: str, before: int) -> dict[str, Any]:
    if len(text) > MAX_HEADER:
        raise benchkit.BadInput(f"{file}: the header is longer than {MAX_HEADER:,} characters")
    lines = text.split("\n")
    for number, line in enumerate(lines, before + 1):
        if line.count(".") > MAX_DOTS:  # tomllib's time and memory grow as the square of a dotted key's length
            raise benchkit.BadInput(f"{file}:{number}: more than {MAX_DOTS} dots on one line of the header")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise benchkit.BadInput(f"{file}: the header is nested too deeply") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        number = before + (int(found[1]) if found else len(lines))
        hint = "; an expression goes in quotes" if cause.startswith(("Invalid value", "Expected newline")) else ""
        raise benchkit.BadInput(f"{file}:{number}: the header is not valid TOML: {cause[:200]}{hint}") from None


@dataclass(frozen=True)
class Reader:
    """Holds parsed TOML to the header's schema."""

    file: str
    cuda: bool

    def fault(self, key: str, cause: str) -> benchkit.BadInput:
        return benchkit.BadInput(f"{self.file}: {key}: {cause}")

    def typed(self, key: str, value: Any, *kinds: type) -> Any:
        if type(value) not in kinds:
            found = KINDS.get(type(value), "a date or time")
            raise self.fault(key, f"expected {' or '.join(KINDS[kind] for kind in kinds)}, not {found}")
        return value

    def listed(self, key: str, value: Any, *kinds: type) -> list[Any]:
        return [self.typed(f"{key}[{i}]", item, *kinds) for i, item in enumerate(self.typed(key, value, list))]

    def table(self, key: str, value: Any, *kinds: type) -> dict[str, Any]:
        for name, item in self.typed(key, value, dict).items():
            if not name.isidentifier():
                raise self.fault(key, f"{name!r:.60} is not a name that a shader can use")
            self.typed(f"{key}.{name}", item, *kinds)
        return dict(value)

    def values(self, key: str, value: Any, *kinds: type) -> dict[str, Any]:
        table = self.table(key, value, *kinds)
        for name, item in table.items():
            if name in RESERVED:
                raise self.fault(f"{key}.{name}", "expressions already have this name; choose another")
            if isinstance(item, list) and not self.listed(f"{key}.{name}", item, *SCALAR):
                raise self.fault(f"{key}.{name}", "the list is empty")
        return table

    def require_known(self, prefix: str, table: Mapping[str, Any], known: tuple[str, ...]) -> None:
        for key in table:
            if key not in known:
                hint = "it belongs above the first [[pass]]" if key in KEYS else suggest(key, known)
                if key in ("entry", "groups", "block", "shared"):
                    wgsl = key in ("block", "shared") and not self.cuda
                    hint = "it is for CUDA, and WGSL says this in the shader" if wgsl else "it belongs under [[pass]]"
                raise self.fault(prefix + repr(key)[1:-1][:60], f"unknown key; {hint}")

    def extent(self, key: str, value: Any) -> Expression:
        self.typed(key, value, str, int, list)
        if isinstance(value, list) and not 1 <= len(self.listed(key, value, str, int)) <= 3:
            raise self.fault(key, f"expected one to three sizes, not {len(value)}")
        return value

    def one_pass(self, key: str, table: Mapping[str, Any]) -> Pass:
        needed = ("entry", "groups", *["block"] * self.cuda)
        self.require_known(f"{key}.", table, (*needed, "values", *["shared"] * self.cuda))
        for name in needed:
            if name not in table:
                raise self.fault(f"{key}.{name}", "this key is required")
        return Pass(
            key,
            self.typed(f"{key}.entry", table["entry"], str),
            self.extent(f"{key}.groups", table["groups"]),
            self.extent(f"{key}.block", table.get("block", 1)),
            self.typed(f"{key}.shared", table.get("shared", 0), str, int),
            self.values(f"{key}.values", table.get("values", {}), *SCALAR, list),
        )

    def header(self, table: Mapping[str, Any]) -> Header:
        self.require_known("", table, KEYS)
        if not isinstance(table.get("pass"), list) or not table["pass"]:
            raise self.fault("pass", "expected at least one [[pass]] table, in double brackets")
        header = Header(
            self.file,
            self.typed("op", table.get("op", "*"), str),
            tuple(self.listed("requires", table.get("requires", []), str)),
            self.typed("strided", table.get("strided", False), bool),
            tuple(self.listed("optional", table.get("optional", []), str)),
            self.values("tunables", table.get("tunables", {}), list),
            self.values("values", table.get("values", {}), *SCALAR, list),
            self.table("aliases", table.get("aliases", {}), str),
            self.table("scratch", table.get("scratch", {}), str, int),
            tuple(self.one_pass(f"pass[{i}]", t) for i, t in enumerate(self.listed("pass", table["pass"], dict))),
        )
        for prefix, values in (("", header.values), *((f"{step.key}.", step.values) for step in header.passes)):
            if both := sorted(values.keys() & header.tunables.keys()):
                raise self.fault(f"{prefix}values.{both[0]}", "a tunable has this name, and would have no effect")
        return header


def read_header(path: Path, source: str, entries: Iterable[str], *, cuda: bool) -> Header:
    """From the source's comment or the file beside it. `entries` help to say what a missing header should be."""
    beside, block = path.with_name(path.name + ".toml"), comment_block(path.name, source)
    if beside.exists():
        if block:
            raise benchkit.BadInput(f"{path.name}:{block[1]}: there is a header here and in {beside.name}; keep one")
        return Reader(beside.name, cuda).header(parse_toml(beside.name, read_text(beside), 0))
    if block:
        return Reader(path.name, cuda).header(parse_toml(path.name, *block))
    lines = ["[[pass]]", f'entry = "{next(iter(entries), "main")}"', 'groups = "ceilDiv(numel(shapes.C), 256)"']
    comment = "\n".join(f"// {line}" for line in (OPENING, *lines, *["block = 256"] * cuda, CLOSING))
    raise benchkit.BadInput(
        f"{path.name} has no header. Add this comment, with your output's name for C and your workgroup's size for "
        f"256, or put its TOML in {beside.name}:\n{comment}"
    )
