"""WGSL's types and their layout in memory, for a module that the compiler has accepted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import benchkit
from benchkit_common.header_call import Names, items, scalar, unfilled
from benchkit_common.sizes import ceil_div
from benchkit_wgpu.bare_source import Module, closing

SCALARS = {"f32": ("float32", 4), "f16": ("float16", 2), "i32": ("int32", 4), "u32": ("uint32", 4), "bool": ("bool", 4)}
SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}
PADDING = re.compile(r"_|(pad|padding|unused|reserved)_?\d*$", re.IGNORECASE)


@dataclass(frozen=True)
class Type:
    size: int
    align: int
    dtype: str | None
    """Of all its scalars, if they agree."""
    element: "Type | None" = None
    count: int = 0
    members: tuple[tuple[str, int, "Type"], ...] = ()
    """Each with its name and offset."""


def round_up(size: int, align: int) -> int:
    return ceil_div(size, align) * align


def array(element: Type, count: int) -> Type:
    return Type(count * round_up(element.size, element.align), element.align, element.dtype, element, count)


def vector(element: Type, count: int) -> Type:
    return replace(array(element, count), align=element.size * (2 if count == 2 else 4))


def split(words: Sequence[str]) -> list[list[str]]:
    """At the commas that no bracket holds."""
    parts: list[list[str]] = [[]]
    angles = parentheses = 0
    for word in words:
        parentheses += (word == "(") - (word == ")")
        angles += 0 if parentheses else (word == "<") - (word == ">")
        if word == "," and not angles and not parentheses:
            parts.append([])
        else:
            parts[-1].append(word)
    return [part for part in parts if part]


class Types:
    def __init__(self, module: Module, call: benchkit.Call) -> None:
        self.module, self.call = module, call
        self.structs: dict[str, Type] = {}

    def integer(self, words: Sequence[str]) -> int:
        """Literals, constants and arithmetic on them."""

        def spelled(word: str) -> str:
            if word in self.module.declared:
                return str(self.integer(self.module.declared[word].initial))
            if re.fullmatch(r"(0[xX][0-9a-fA-F]+|\d+)[iu]?", word):
                return str(int(word.rstrip("iu"), 0))
            return {"/": "//", "u32": "", "i32": ""}.get(word, word)

        return int(self.call.evaluate(" ".join(map(spelled, words))))

    def of(self, words: Sequence[str], *, sized: bool = True) -> Type:
        """Without `sized`, only the dtype is right."""
        name, arguments = words[0], split(words[2:-1])
        if declared := self.module.declared.get(name):
            if declared.kind == "alias":
                return self.of(declared.initial, sized=sized)
            key = f"{name} {sized}"
            if key not in self.structs:
                self.structs[key] = self.struct(declared.words[1:-1], sized)
            return self.structs[key]
        if name in SCALARS:
            return Type(SCALARS[name][1], SCALARS[name][1], SCALARS[name][0])
        if found := re.fullmatch(r"(?:vec|mat(\d)x)(\d)([fhiu]?)", name):
            column = vector(self.of([SUFFIXES[found[3]]] if found[3] else arguments[0]), int(found[2]))
            return array(column, int(found[1])) if found[1] else column
        if name == "array":
            return array(
                self.of(arguments[0], sized=sized), self.integer(arguments[1]) if sized and arguments[1:] else 1
            )
        if name == "atomic":
            return self.of(arguments[0])
        raise benchkit.BadInput(f"the type {name} is not one that benchkit can fill")

    def struct(self, words: Sequence[str], sized: bool) -> Type:
        members, end, widest = [], 0, 1
        for member in split(words):
            given = {}
            while member[0] == "@":
                stop = closing(member, 0, "()")
                if sized and member[1] in ("size", "align"):
                    given[member[1]] = self.integer(member[3 : stop - 1])
                del member[:stop]
            kind = self.of(member[2:], sized=sized)
            align = given.get("align", kind.align)
            members.append((member[0], round_up(end, align), kind))
            end, widest = round_up(end, align) + given.get("size", kind.size), max(widest, align)
        dtypes = {kind.dtype for _, _, kind in members}
        return Type(round_up(end, widest), widest, dtypes.pop() if len(dtypes) == 1 else None, members=tuple(members))


def pieces(place: str, kind: Type, value: Any, offset: int) -> Iterator[tuple[int, bytes]]:
    if kind.members:
        for (_, at, member), item in zip(kind.members, items(place, value, len(kind.members)), strict=True):
            yield from pieces(place, member, item, offset + at)
    elif kind.element:
        for index, item in enumerate(items(place, value, kind.count)):
            yield from pieces(place, kind.element, item, offset + index * (kind.size // kind.count))
    else:
        yield offset, scalar(place, value, str(kind.dtype)).tobytes()


def named_pieces(place: str, name: str, kind: Type, offered: Names, offset: int) -> Iterator[tuple[int, bytes]]:
    if kind.members:
        for member, at, inner in kind.members:
            yield from named_pieces(place, member, inner, offered, offset + at)
    elif name in offered:
        yield from pieces(f"{place}: `{name}`", kind, offered[name], offset)
    elif not PADDING.match(name):
        raise unfilled(place, name, offered)


def pack(place: str, name: str, kind: Type, offered: Names) -> bytes:
    """A uniform's bytes. A struct is filled field by field, and anything else by the variable's own name."""
    data = bytearray(kind.size)
    for offset, piece in named_pieces(place, name, kind, offered, 0):
        data[offset : offset + len(piece)] = piece
    return bytes(data)
