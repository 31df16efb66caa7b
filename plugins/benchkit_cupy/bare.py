"""A CUDA file and its header as a kernel."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import benchkit
from benchkit_common.header import CompileError, Header, Pass, read_header, read_text, suggest
from benchkit_common.header_call import Filling, Names, items, scalar, unfilled
from benchkit_cupy import source
from benchkit_cupy.bare_source import Unit
from benchkit_cupy.function import Function, Launch, in_turn
from benchkit_cupy.signature import Parameter

VECTORS = {
    **{"float": "float32", "double": "float64", "half": "float16", "__half": "float16", "dim": "uint32"},
    **{"nv_bfloat16": "bfloat16", "__nv_bfloat16": "bfloat16"},
    **{
        sign + word: f"{sign}int{bits}"
        for word, bits in (("char", 8), ("short", 16), ("int", 32), ("longlong", 64))
        for sign in ("", "u")
    },
}


def vector_of(word: str) -> tuple[str | None, int]:
    """The dtype and length of a built-in vector type. The compiler describes these only by their size."""
    return (VECTORS.get(word[:-1]), int(word[-1])) if word.endswith(tuple("1234")) else (None, 0)


def plain_name(entry: str) -> str:
    return entry.partition("<")[0].rpartition("::")[2].strip()


def load(path: Path) -> benchkit.Kernel:
    text = read_text(path)
    unit = Unit(path, text)
    header = read_header(path, text, unit.kernels, cuda=True)
    for step in header.passes:
        if (name := plain_name(step.entry)) not in unit.kernels:
            cause = f"{path.name} has no __global__ function {name!r}; {suggest(name, unit.kernels)}"
            raise header.fault(f"{step.key}.entry", cause)
    for name in header.tunables:
        if name in unit.fixed:
            raise benchkit.BadInput(
                f"{unit.fixed[name]}: this fixes {name}, so the tunable cannot set it; put it under `#ifndef {name}`"
            )
    return benchkit.Kernel(header.op, "cupy", path.name, Program(path, text, unit, header).prepare, header.tunables)


@dataclass(frozen=True)
class Program:
    path: Path
    text: str
    unit: Unit
    header: Header

    def prepare(self, call: benchkit.Call) -> Launch:
        filling = Filling(self.header, call)
        # Every pass compiles the whole file, which may need a macro that only another pass sets.
        values = [filling.values_of(step) for step in self.header.passes]
        others = {name: value for own in reversed(values) for name, value in own.items()}
        steps = [self.bind(filling, step, own, others) for step, own in zip(self.header.passes, values, strict=True)]
        filling.require_outputs()
        return in_turn(*filter(None, steps))

    def bind(self, filling: Filling, step: Pass, values: Names, others: Names) -> Launch | None:
        """None for an empty grid, which CUDA refuses."""
        offered, kernel = filling.offered(values), plain_name(step.entry)
        function = self.compile(filling.call.device, step, filling.offered({**others, **values}))
        arguments = [self.argument(filling, kernel, parameter, offered) for parameter in function.parameters]
        grid = filling.extent(f"{step.key}.groups", step.groups, values)
        block = filling.extent(f"{step.key}.block", step.block, values)
        shared = filling.count(f"{step.key}.shared", step.shared, values)
        if 0 in grid:
            return None
        if 0 in block:
            raise self.header.fault(f"{step.key}.block", f"a block of {block} has no threads")
        return function.bind(grid, block, arguments, shared)

    def compile(self, device: Any, step: Pass, offered: Names) -> Function:
        spelled = {
            name: "{" + ", ".join(map(spell, value)) + "}" if isinstance(value, list | tuple) else spell(value)
            for name, value in offered.items()
        }
        macros = {name: value for name, value in spelled.items() if self.unit.takes_macro(name)}
        name, bracket, rest = step.entry.partition("<")
        entry = name + bracket + re.sub(r"\w+", lambda word: spelled.get(word[0], word[0]), rest)
        try:
            # The text is ours, since the file may be UTF-16.
            function: Function = device.functions(replace(source.Source.of(self.path, entry, macros), text=self.text))
        except source.CompileError as error:
            raise self.located(str(error), step) from None
        return function

    def located(self, log: str, step: Pass) -> CompileError:
        short = log.replace(f"{self.path.absolute().parent.as_posix()}/", "")
        first = next((line for line in short.splitlines() if re.search(r"\berror\b[^:/.]*: ", line)), short.strip())
        if first.startswith("<looking up"):
            first = f"{self.header.file}: {step.key}.entry: {first.partition(': ')[2]}"
        elif not first.startswith(self.path.name):  # it is in a header, or the linker's
            own = re.search(rf"{re.escape(self.path.name)}[:(]\d+\)?", short)
            first = f"{own[0] if own else self.path.name}: {first}"
        return CompileError(f"{first}\n\n{log}")

    def argument(self, filling: Filling, kernel: str, parameter: Parameter, offered: Names) -> Any:
        place, name = f"{self.path.name}:{self.unit.kernels[kernel][0]}", parameter.name
        if name is None:
            raise benchkit.BadInput(f"{place}: every parameter of {kernel} needs a name that is written out")
        dtype, count = (parameter.dtype, 0) if parameter.dtype else vector_of(self.unit.type_word(kernel, name))
        if parameter.pointer:
            array = filling.memory(place, name, dtype)
            if array is not None and not parameter.takes(array.dtype):
                raise benchkit.Unsupported(f"{place}: `{name}` is declared as {dtype}, but gets {array.dtype.name}")
            return array
        if dtype is None:
            raise benchkit.BadInput(f"{place}: `{name}` is a struct; a header fills numbers and built-in vectors only")
        if name not in offered:
            raise unfilled(place, name, offered)
        place = f"{place}: `{name}`"
        if not count:
            return scalar(place, offered[name], dtype)
        return b"".join(scalar(place, item, dtype).tobytes() for item in items(place, offered[name], count))


def spell(value: Any) -> str:
    return " ".join(str(int(value) if isinstance(value, bool) else value).split())
