"""What every op is: a signature, a float64 reference with an error bound, and a cost."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from benchkit.errors import BadInput, suggest
from benchkit.ops.probe import Pattern
from benchkit.spec.case import Case
from benchkit.spec.faults import Faults
from benchkit.spec.layout import Array, Layout, dense_strides

T = TypeVar("T")
Signature = Mapping[str, tuple[str, tuple[int, ...]]]


@dataclass(frozen=True)
class Block:
    """A part of an output: the wanted values, and how far from them each element may be."""

    output: str
    wanted: Array
    allowed: Array | float
    where: tuple[slice, ...] = ()
    """The part. By default, the whole output."""
    shape: tuple[int, ...] | None = None
    """The shape that `where` cuts, if the op sees the output in another than its own."""


class Op(ABC):
    name: str
    """May be a family, such as `aten.*`."""
    inputs: tuple[str, ...] = ()
    """Names, in order. One that ends in `?` is optional."""
    outputs: tuple[str, ...] = ()
    attrs: ClassVar[Mapping[str, Any]] = {}
    """Each attribute's default, or its type if it is required."""
    mutates: tuple[str, ...] = ()
    """Inputs that it writes. They are restored before each launch."""
    bound: str = "derived"
    """How `allowed` is found, for the record."""

    def infer(self, case: Case) -> Signature:
        """The dtype and shape of every output. Raises `BadInput` for a case that makes no sense.

        By default each output is like the first input.
        """
        first = next(iter(case.inputs.values()))
        return {name.rstrip("?"): (first.dtype, first.shape) for name in self.outputs}

    @abstractmethod
    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterable[Block]:
        """Blocks that cover every output, computed in float64 from the inputs as they were rounded."""

    def cost(self, case: Case) -> dict[str, float]:
        """Amounts per launch. `bandwidth` is the bytes that must move: by default, each tensor once."""
        tensors = [*case.inputs.values(), *case.judged.values()]
        return {"bandwidth": sum(min(tensor.size, tensor.span) * tensor.itemsize for tensor in tensors)}

    def probe(self, case: Case, rng: np.random.Generator) -> Mapping[str, Pattern]:
        """Hard values for some inputs. The others are drawn again, within their own distribution."""
        return {}

    def resolve(self, case: Case) -> Case:
        """Validates a case, gives its tensors the op's names and order, fills defaults and infers outputs."""
        faults = Faults()
        inputs = by_signature("inputs", case.inputs, self.inputs, faults)
        for name in self.inputs:
            faults.require(name.endswith("?") or name in inputs, f"inputs.{name}: missing")
        asked = by_signature("outputs", case.asked, self.outputs, faults)
        attrs = self.fill_attrs(case.attrs, faults)
        faults.require(case.arguments is None, f"arguments: {self.name} takes inputs and attrs instead")
        faults.settle()
        values = by_signature("inputs", case.values, self.inputs, faults)
        case = replace(case, inputs=inputs, values=values, asked=asked, attrs=attrs, mutates=self.mutates)
        case = replace(case, parameters=tuple(name.rstrip("?") for name in self.inputs))
        inferred = self.infer(case)
        wanted = [name.rstrip("?") for name in self.outputs if not name.endswith("?") or name[:-1] in asked]
        case = replace(case, signature=tuple(name.rstrip("?") for name in self.outputs), warnings=(*faults.warnings,))
        return self.with_outputs(case, {name: inferred[name] for name in wanted})

    @staticmethod
    def with_outputs(case: Case, inferred: Signature) -> Case:
        """The case with these outputs, which must agree with what its spec says of them."""
        faults = Faults()
        for name, asked in case.asked.items():
            if not faults.require(name in inferred, f"outputs.{name}: no such tensor; {suggest(name, inferred)}"):
                continue
            dtype, shape = inferred[name]
            faults.require(asked.dtype in (None, dtype), f"outputs.{name}.dtype: should be {dtype}, not {asked.dtype}")
            written = list(asked.shape or ())
            faults.require(
                asked.shape in (None, shape), f"outputs.{name}.shape: should be {list(shape)}, not {written}"
            )
        faults.settle()
        if any(math.prod(n or 1 for n in shape) >= 2**60 for _, shape in inferred.values()):
            raise BadInput("outputs: more elements than any machine can address")
        outputs = {name: Layout(dtype, tuple(shape), dense_strides(shape)) for name, (dtype, shape) in inferred.items()}
        return replace(case, outputs=outputs)

    def fill_attrs(self, written: Mapping[str, Any], faults: Faults) -> dict[str, Any]:
        unknown = written.keys() - self.attrs.keys()
        faults.warnings += [f"unknown key 'attrs.{name}'; {suggest(name, self.attrs)}" for name in sorted(unknown)]
        attrs: dict[str, Any] = {}
        for name, default in self.attrs.items():
            kind = default if isinstance(default, type) else type(default)
            value = written.get(name, default)
            if kind in (int, float) and isinstance(value, int | float) and abs(value) < 1e300 and kind(value) == value:
                attrs[name] = kind(value)
            elif kind not in (int, float) and isinstance(value, kind):
                attrs[name] = value
            elif name in written:
                faults.errors.append(f"attrs.{name}: should be of type {kind.__name__}, not {value!r:.60}")
            else:
                faults.errors.append(f"attrs.{name}: missing")
        return attrs


def by_signature(key: str, written: Mapping[str, T], signature: tuple[str, ...], faults: Faults) -> dict[str, T]:
    """Tensors under the op's names and in its order, whatever their letter case."""
    names = {name.rstrip("?").lower(): name.rstrip("?") for name in signature}
    found: dict[str, T] = {}
    for name, tensor in written.items():
        if faults.require(name.lower() in names, f"{key}.{name}: no such tensor; {suggest(name, names.values())}"):
            faults.require(name.lower() not in found, f"{key}.{name}: given twice, in different letter case")
            found[name.lower()] = tensor
    return {proper: found[lower] for lower, proper in names.items() if lower in found}
