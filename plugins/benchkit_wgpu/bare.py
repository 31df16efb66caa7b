"""A WGSL file and its header as a kernel."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import benchkit
from benchkit_common.header import CompileError, Header, Pass, read_header, read_text, suggest
from benchkit_common.header_call import Filling, Names, scalar, unfilled
from benchkit_wgpu import pipelines
from benchkit_wgpu.bare_layout import Type, Types, pack
from benchkit_wgpu.bare_source import Declaration, Module
from benchkit_wgpu.launch import Dispatch

EXTENSIONS = {"f16": "shader-f16", "subgroups": "subgroup"}


def load(path: Path) -> benchkit.Kernel:
    module = Module(read_text(path))
    header = read_header(path, module.text, module.entries, cuda=False)
    for name in header.tunables:
        if (found := module.declared.get(name)) and found.kind == "const":
            raise benchkit.BadInput(
                f"{path.name}:{found.line}: a tunable cannot set `const {name}`; make it `override`"
            )
    return benchkit.Kernel(header.op, "wgpu", path.name, Shader(path.name, module, header).prepare, header.tunables)


@dataclass(frozen=True)
class Shader:
    file: str
    module: Module
    header: Header

    def prepare(self, call: benchkit.Call) -> list[Dispatch]:
        filling = Filling(self.header, call)
        for extension, feature in EXTENSIONS.items():
            if extension in self.module.enabled and feature not in call.device.features:
                raise benchkit.Unsupported(
                    f"{self.file} has `enable {extension}`, and {call.device.info.name} lacks the feature {feature}"
                )
        try:
            # First, and as written: a syntax error would otherwise show as a missing entry point or variable.
            call.device.pipelines.module(self.module.text)
        except pipelines.CompileError as error:
            raise self.located(error, 1) from None
        launch = [self.dispatch(filling, step) for step in self.header.passes]
        filling.require_outputs()
        return launch

    def located(self, error: Exception, line: int) -> CompileError:
        """`line` serves where the compiler names none."""
        log = re.sub(r"(?<=─ )\w*(?=:\d+:\d+)", lambda _: self.file, str(error))
        lines = [text.strip() for text in log.splitlines() if text.strip()]
        # Validation errors start at the function, and mark the expression inside it further down.
        marked = re.findall(r"^ *(\d+) │ .*\n *│ +\^", log, re.MULTILINE)
        first = re.search(r"─ .*:(\d+):\d+", log)
        said = next((text.partition("error: ")[2] for text in lines if text.startswith("Shader ")), "")
        causes = [said] if "parsing error" in log else [said, lines[-1].removeprefix("= ")]
        where = marked[-1] if marked and "parsing error" not in log else first[1] if first else line
        return CompileError(f"{self.file}:{where}: error: {': '.join(filter(None, causes))}\n{log}")

    def dispatch(self, filling: Filling, step: Pass) -> Dispatch:
        module, device = self.module, filling.call.device
        if step.entry not in module.entries:
            cause = f"{self.file} has no @compute function {step.entry!r}; {suggest(step.entry, module.entries)}"
            raise self.header.fault(f"{step.key}.entry", cause)
        values = filling.values_of(step)
        offered, used, types = filling.offered(values), module.used_by(step.entry), Types(module, filling.call)
        constants = {}
        for one in (one for one in used if one.kind == "override"):
            if one.name in offered:
                dtype = str(self.type_of(one, types).dtype) if one.type else inferred(one, module)
                constants[one.name] = scalar(f"{self.place(one)}: `{one.name}`", offered[one.name], dtype).item()
            elif not one.initial:
                raise unfilled(self.place(one), one.name, offered)
        views = [self.resource(one, filling, types, offered) if one in used else None for one in module.resources]
        kinds = [binding_kind(one) for one in module.resources]
        self.require_one_access(views, kinds)
        groups = filling.extent(f"{step.key}.groups", step.groups, values)
        try:
            dispatch: Dispatch = device.dispatch(module.renumbered(), step.entry, views, groups, constants, kinds)
        except pipelines.CompileError as error:
            raise self.located(error, module.declared[step.entry].line) from None
        return dispatch

    def place(self, one: Declaration) -> str:
        return f"{self.file}:{one.line}"

    def type_of(self, one: Declaration, types: Types) -> Type:
        try:
            return types.of(one.type, sized=one.space[:1] != ["storage"])
        except benchkit.BadInput as error:
            raise benchkit.BadInput(f"{self.place(one)}: cannot lay out `{one.name}`: {error}") from None

    def resource(self, one: Declaration, filling: Filling, types: Types, offered: Names) -> Any:
        device, kind = filling.call.device, self.type_of(one, types)
        if binding_kind(one) != "uniform":
            # A binding cannot be null, so an absent optional tensor gets zeros.
            return filling.memory(self.place(one), one.name, kind.dtype) or device.scratch(256)
        if kind.size > (limit := device.limits["max-uniform-buffer-binding-size"]):
            raise benchkit.Unsupported(f"{self.place(one)}: `{one.name}` is past the limit of {limit:,} bytes")
        return device.uniform(pack(self.place(one), one.name, kind, offered))

    def require_one_access(self, views: list[Any], kinds: list[str]) -> None:
        first: dict[int, tuple[str, str]] = {}
        for one, view, kind in zip(self.module.resources, views, kinds, strict=True):
            other, access = first.setdefault(id(view), (one.name, kind))
            if view and access != kind:
                raise benchkit.BadInput(
                    f"{self.place(one)}: `{one.name}` and `{other}` are one buffer, which WebGPU cannot bind as "
                    "both read and read_write in one pass"
                )


def binding_kind(one: Declaration) -> str:
    return "uniform" if "uniform" in one.space else "storage" if "read_write" in one.space else "read-only-storage"


def inferred(one: Declaration, module: Module) -> str:
    """The dtype of an override with no stated type, from its initialiser."""
    text = "".join(one.initial)
    if text in ("true", "false") or re.search(r"(?<![<>])[<>=](?![<>])|&&|\|\|", text):
        return "bool"
    if re.search(r"\d\.|\.\d|\b\d+(f|h|[eE][-+]?\d+f?)\b|\bf32\(", text):
        return "float32"
    if re.search(r"\b(\d+|0[xX]\w+)u\b|\bu32\(", text):
        return "uint32"
    return "float64" if any(word in module.declared for word in one.initial) else "int32"  # the compiler narrows it
