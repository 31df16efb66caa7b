"""A kernel's parameters, and the check of a launch's arguments against them. CUDA itself checks nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from benchkit_cupy.source import Source

KINDS = {"f": "float", "E": "bfloat", "i": "int", "u": "uint"}
COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
BRACKETED = re.compile(r"\([^()]*\)|<[^<>]*>|\[[^\[\]]*\]")
NOT_NAMES = {"const", "volatile", "__restrict__", "__restrict", "int", "long", "short", "char", "float", "double"}


@dataclass(frozen=True)
class Parameter:
    name: str | None
    """None if it has none, or if the preprocessor hides it."""
    dtype: str | None
    """Of the value, or of what a pointer points at. None for void, vectors and structs."""
    pointer: bool
    const: bool
    """A pointer to const."""
    size: int
    """Bytes that the argument takes."""

    def __str__(self) -> str:
        kind = self.dtype or ("void" if self.pointer else f"<{self.size} bytes>")
        return f"{'const ' * self.const}{kind}{'*' * self.pointer} {self.name or ''}".strip()

    def takes(self, dtype: np.dtype[Any]) -> bool:
        """Whether this pointer may address such an array. Bytes, and unsigned words over floats, are raw storage."""
        if self.dtype in (None, dtype.name, "uint8") or dtype.name == "uint8":
            return True
        own = dtype_named(str(self.dtype))
        if dtype.kind in "biu":
            return own.kind in "biu" and own.itemsize == dtype.itemsize
        return own.kind == "u"

    def pack(self, value: Any) -> bytes:
        """A by-value argument. Python's numbers are converted; NumPy's must have the parameter's type."""
        if self.dtype is None:
            if isinstance(value, bytes | np.generic | np.ndarray):
                data = value if isinstance(value, bytes) else value.tobytes()
                if len(data) == self.size:
                    return data
            raise TypeError(f"needs {self.size} bytes, as bytes or a NumPy value")
        dtype = dtype_named(self.dtype)
        if isinstance(value, np.generic):
            if value.dtype != dtype:
                raise TypeError(f"got a {value.dtype.name}")
        elif not isinstance(value, int if dtype.kind in "biu" else int | float):
            raise TypeError(f"got {type(value).__name__}")
        elif dtype.kind in "biu":
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if not low <= value <= high:
                raise TypeError(f"cannot hold {value}")
        return np.array(value, dtype).tobytes()


def parameters_of(source: Source, words: Sequence[int]) -> tuple[Parameter, ...]:
    """Types from the compiler (see include/benchkit_signature.cuh), and names from the text."""
    found = []
    for index, name in enumerate(parameter_names(source, words[0])):
        pointer, const, letter, size = words[1 + 4 * index : 5 + 4 * index]
        kind = chr(letter)
        dtype = "bool" if kind == "b" else f"{KINDS[kind]}{8 * size}" if kind in KINDS else None
        found.append(Parameter(name, dtype, bool(pointer), bool(const), 8 if pointer else size))
    return tuple(found)


def without_brackets(text: str) -> str:
    while (shorter := BRACKETED.sub(" ", text)) != text:
        text = shorter
    return text


def parameter_names(source: Source, count: int) -> Sequence[str | None]:
    name = re.escape(source.name.partition("<")[0].rpartition("::")[2].strip())
    definition = rf"__global__[^;{{}}]*?\b{name}\s*\(([^;{{}}]*)\)\s*\{{"
    lists = {
        tuple(map(declared_name, without_brackets(text).split(",")))
        for text in re.findall(definition, COMMENT.sub(" ", source.text))
        if "#" not in text
    }
    fitting = [names for names in lists if len(names) == count]
    return fitting[0] if len(fitting) == 1 else [None] * count


def declared_name(declaration: str) -> str | None:
    found = re.search(r"[\w*&][\s*&]+(\w+)\s*$", declaration.partition("=")[0])
    return found[1] if found and found[1] not in NOT_NAMES else None


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name)
