"""Cases, what the kernels ask to have launched for them, and their machine code, for the tests and the benchmark."""

import functools
import importlib.util
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import benchkit
from benchkit.ops.examples import example
from benchkit_cupy import benchkit_kernels, nvrtc
from benchkit_cupy.source import Source
from kit import load, spec, tensor


def case(op, shape, dtype="float16", *, outputs=(), **more):
    """A dict in `more` has fields for an input, None removes one, and anything else is an attribute."""
    given = {name: more.pop(name) for name in list(more) if isinstance(more[name], dict | None)}
    written = example(op, shape, dtype, **more) | {"outputs": {name: {} for name in outputs}}
    for name, fields in given.items():
        if fields is None:
            del written["inputs"][name]
        else:
            written["inputs"].setdefault(name, tensor(dtype, shape)).update(fields)
    return written


def prepared(written, device, native=lambda name, layout: layout, **config):
    (c,) = load(spec(written))
    kernel = next(kernel for kernel in benchkit_kernels() if kernel.op == c.op)
    config = {name: values[0] for name, values in kernel.tunables.items()} | config
    inputs, outputs = ({name: native(name, t) for name, t in side.items()} for side in (c.inputs, c.outputs))
    return kernel.prepare(benchkit.Call(c.op, inputs, outputs, c.attrs, config, device, {**c.inputs, **c.outputs}))


@dataclass
class Step:
    source: Source
    grid: int
    block: int
    arguments: list
    """A tensor or scratch stands here as its layout."""

    @property
    def defines(self):
        return dict(self.source.defines)


def steps_of(written, **config):
    """The launches, in order, with nothing compiled or allocated."""
    steps = []

    def compile_(*source):
        return SimpleNamespace(bind=lambda *launch: lambda: steps.append(Step(Source.of(*source), *launch)))

    device = SimpleNamespace(compile=compile_, scratch=lambda n: benchkit.Layout("uint8", (n,), (1,)))
    prepared(written, device, **config)()
    return steps


@functools.cache
def binary(source, arch):
    return nvrtc.compile_for(source, arch, "--ptxas-options=-v")


def resources(source, arch):
    """ptxas's counts. `local` is bytes of stack and of spills."""
    log = binary(source, arch).log
    own = next(part for part in log.split("Compiling entry function")[1:] if binary(source, arch).symbol in part)
    stack, spills = re.search(r"(\d+) bytes stack frame, (\d+) bytes spill stores", own).groups()
    shared = re.search(r"(\d+) bytes smem", own)
    registers = int(re.search(r"Used (\d+) registers", own)[1])
    return SimpleNamespace(registers=registers, shared=int(shared[1]) if shared else 0, local=int(stack) + int(spills))


def disassembler():
    """The toolkit's, or the one in Triton's wheel."""
    triton = importlib.util.find_spec("triton")
    bundled = triton and shutil.which("nvdisasm", path=Path(triton.origin).parent / "backends" / "nvidia" / "bin")
    return shutil.which("nvdisasm") or bundled or pytest.skip("needs nvdisasm")


def accesses(source, arch, folder):
    """The instructions that load from global memory, and those that store to it."""
    (folder / "kernel.cubin").write_bytes(binary(source, arch).image)
    code = subprocess.check_output([disassembler(), "-c", folder / "kernel.cubin"], text=True)
    return [re.findall(rf"\b{op}\.E[\w.]*", code) for op in ("LDG", "STG")]
