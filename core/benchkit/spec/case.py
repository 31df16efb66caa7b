"""A case: everything that is needed to make one call's inputs and to judge its outputs."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchkit.spec.layout import Layout


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def scope_of(args: Mapping[str, Any], attrs: Mapping[str, Any], layouts: Mapping[str, Layout]) -> dict[str, Any]:
    """The names that expressions see."""
    shapes, dtypes = ({name: getattr(t, key) for name, t in layouts.items()} for key in ("shape", "dtype"))
    return {"args": args, "attrs": attrs, "shapes": shapes, "dtypes": dtypes}


@dataclass(frozen=True)
class Drawn:
    """Values from a seeded distribution. `integers` are offset + [0, scale); a `constant` is the offset."""

    dist: str
    seed: int
    scale: float = 1.0
    offset: float = 0.0

    @property
    def identity(self) -> Any:
        return [self.dist, self.seed, float(self.scale), float(self.offset)]


@dataclass(frozen=True)
class Given:
    """Values that the spec lists in row-major order, or keeps in a `.npy` file."""

    identity: str
    data: tuple[float, ...] = ()
    file: Path | None = None


@dataclass(frozen=True)
class Asked:
    """What a spec says of an output. The op infers whatever it leaves out."""

    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    given: Given | None = None
    atol: float | None = None
    rtol: float | None = None


@dataclass(frozen=True)
class Case:
    name: str
    op: str
    inputs: Mapping[str, Layout]
    values: Mapping[str, Drawn | Given]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    asked: Mapping[str, Asked] = field(default_factory=dict)
    arguments: Any = None
    vars: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, str | float] = field(default_factory=dict)
    tunables: Mapping[str, list[Any]] = field(default_factory=dict)
    preset: str | None = None
    primary: bool = False
    calls: Mapping[str, int] = field(default_factory=dict)
    """How often each model makes this call."""
    file: str = ""

    # Filled in when the op resolves the case.
    outputs: Mapping[str, Layout] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    """All of the op's inputs, present or not, in order."""
    signature: tuple[str, ...] = ()
    """All of the op's outputs, wanted or not, in order."""
    mutates: tuple[str, ...] = ()
    """Inputs that a launch writes. They are restored before each launch, and judged like outputs."""
    amounts: Mapping[str, float] = field(default_factory=dict)
    """Each metric's amount per launch."""
    moved: float = 0.0
    """The least bytes that a launch must read and write, by the op's own model."""
    definition: str = ""
    """A digest of the reference, for an op that is known only by one."""
    declined: str | None = None
    """Why no kernel can be judged on this case."""
    warnings: tuple[str, ...] = ()

    def drawing(self, name: str, dist: str, scale: float, offset: float = 0) -> "Case":
        """The case with other values for an input, for an op that knows which are valid.

        `integers` are offset + [0, scale), and a `constant` is the offset.
        """
        return replace(
            self, values={**self.values, name: Drawn(dist, getattr(self.values[name], "seed", 0), scale, offset)}
        )

    def listing(self, name: str, values: Iterable[float]) -> "Case":
        """The case with these values, flat and row-major, for an input."""
        data = tuple(values)
        return replace(self, values={**self.values, name: Given(digest(data), data)})

    def is_unspecified(self, name: str) -> bool:
        """Whether the spec leaves an input at the default N(0,1)."""
        values = self.values[name]
        return isinstance(values, Drawn) and (values.dist, values.scale, values.offset) == ("normal", 1, 0)

    @property
    def place(self) -> str:
        return (f"{self.file}: " if self.file else "") + f"case {self.name!r}"

    @property
    def layouts(self) -> dict[str, Layout]:
        return {**self.inputs, **self.outputs}

    @property
    def judged(self) -> dict[str, Layout]:
        return {**{name: self.inputs[name] for name in self.mutates}, **self.outputs}

    @property
    def stored(self) -> list[Given]:
        """The values that are kept in `.npy` files."""
        sources = [*self.values.values(), *(asked.given for asked in self.asked.values())]
        return [source for source in sources if isinstance(source, Given) and source.file]

    @property
    def digest(self) -> str:
        """Equal for cases that do the same work on the same bits. Stored history depends on it."""
        inputs = {n: [t.dtype, t.shape, t.strides, self.values[n].identity] for n, t in self.inputs.items()}
        outputs = {name: layout.dtype for name, layout in self.outputs.items()}
        return digest([self.op, self.attrs, inputs, outputs, self.arguments, self.definition])
