"""Compiles WGSL, and keeps the most recent results."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import benchkit

Constants = Mapping[str, float]
Bindings = tuple[tuple[int, str], ...]
"""The number and WebGPU buffer type of each binding in group 0."""


class CompileError(Exception):
    """A shader did not compile. The message is the compiler's, whole."""


def workgroup_size(source: str, entry: str, constants: Constants) -> tuple[int, ...]:
    """An entry point's size where numbers and given constants spell it. Otherwise (), and wgpu judges it."""
    pattern = rf"@workgroup_size\(([^()]*)\)(?:(?!@workgroup_size)[^{{}}])*?\bfn\s+{re.escape(entry)}\b"
    found = re.search(pattern, re.sub(r"//.*", "", source))
    words = found[1].replace(",", " ").split() if found else []
    try:
        return tuple(int(constants[word] if word in constants else word.rstrip("iu")) for word in words)
    except ValueError:
        return ()


class Pipelines:
    def __init__(self, gpu: Any) -> None:
        self.gpu = gpu
        # Bounded: sizes are constants, so a sweep over thousands of cases compiles thousands of pipelines.
        self.module = lru_cache(16)(self._parse)
        self.compiled = lru_cache(48)(self._compile)

    def get(self, source: str, entry: str, constants: Constants, bindings: Bindings | None = None) -> Any:
        return self.compiled(source, entry, tuple(sorted(constants.items())), bindings)

    def _parse(self, source: str) -> Any:
        import wgpu

        try:
            return self.gpu.create_shader_module(code=source)
        except wgpu.GPUError as error:
            raise CompileError(f"the shader does not compile:\n{error.message}") from None

    def _layout(self, bindings: Bindings) -> Any:
        for kind in ("storage", "uniform"):
            count = sum(given.endswith(kind) for _, given in bindings)
            if count > (limit := self.gpu.limits[f"max-{kind}-buffers-per-shader-stage"]):
                raise benchkit.Unsupported(f"{count} {kind} buffers in one dispatch are past the limit of {limit}")
        entries = [{"binding": index, "visibility": "COMPUTE", "buffer": {"type": kind}} for index, kind in bindings]
        return self.gpu.create_pipeline_layout(bind_group_layouts=[self.gpu.create_bind_group_layout(entries=entries)])

    def _compile(self, source: str, entry: str, items: tuple[tuple[str, float], ...], bindings: Bindings | None) -> Any:
        import wgpu

        constants = dict(items)
        self._require_fit(workgroup_size(source, entry, constants))
        try:
            stage = {"module": self.module(source), "entry_point": entry, "constants": constants}
            layout = "auto" if bindings is None else self._layout(bindings)
            return self.gpu.create_compute_pipeline(layout=layout, compute=stage)
        except wgpu.GPUError as error:
            raise CompileError(f"{entry} does not compile:\n{error.message}") from None

    def _require_fit(self, size: tuple[int, ...]) -> None:
        asked = {f"workgroup-size-{axis}": n for axis, n in zip("xyz", size, strict=False)}
        for name, threads in {"invocations-per-workgroup": math.prod(size), **asked}.items():
            if threads > (limit := self.gpu.limits[f"max-compute-{name}"]):
                raise benchkit.Unsupported(f"a workgroup of {threads:,} threads is past the limit of {limit:,} {name}")
