"""CUDA C to machine code. This needs no driver, so any architecture can be compiled for anywhere."""

import re
import struct
from dataclasses import dataclass
from typing import Any

import benchkit
from benchkit_cupy.signature import Parameter, parameters_of
from benchkit_cupy.source import CompileError, Source

INSTALL = 'install it with `pip install ".[cuda13]"` (".[cuda12]" for a CUDA 12 driver) from benchkit\'s checkout'
ENDING = 'extern "C" { __device__ auto benchkit_signature = BENCHKIT_SIGNATURE; }'


@dataclass(frozen=True)
class Binary:
    image: bytes
    """Machine code, or PTX for a card that is newer than NVRTC."""
    symbol: str
    parameters: tuple[Parameter, ...]
    log: str


def load_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        state = "is not installed" if error.name == "cupy" else f"does not load ({' '.join(str(error).split())})"
        raise benchkit.Unavailable(f"CuPy {state}; {INSTALL}") from error
    return cupy


def load_nvrtc() -> Any:
    load_cupy()
    try:
        from cupy_backends.cuda.libs import nvrtc

        nvrtc.getVersion()
    except (ImportError, OSError, RuntimeError) as error:
        raise benchkit.Unavailable(f"CuPy is installed, but NVRTC does not load ({error}); {INSTALL}") from error
    return nvrtc


def header_folder() -> str:
    from cuda import pathfinder

    folder = pathfinder.find_nvidia_header_directory("cudart")
    if not folder:
        raise benchkit.Unavailable(f"NVRTC loads, but the CUDA runtime's headers (cuda_fp16.h) are missing; {INSTALL}")
    return str(folder)


def compile_for(source: Source, arch: int, *options: str) -> Binary:
    """`arch` is a compute capability, such as 80. Unlike CuPy's own path, this keeps subnormals, as nvcc does."""
    nvrtc = load_nvrtc()
    known = nvrtc.getSupportedArchs()
    if arch < min(known):
        raise benchkit.Unavailable(f'this NVRTC no longer compiles for sm_{arch}; use the extra ".[cuda12]"')
    target = f"sm_{arch}" if arch in known else f"compute_{max(n for n in known if n < arch)}"
    flags = [f"-arch={target}", "-std=c++17", "-lineinfo", *source.include_flags, f"-I{header_folder()}", *options]
    program = nvrtc.createProgram(source.unit(ENDING), "benchkit.cu", [], [])
    try:
        nvrtc.addNameExpression(program, source.name)
        try:
            nvrtc.compileProgram(program, flags)
        except nvrtc.NVRTCError as error:
            raise CompileError(nvrtc.getProgramLog(program) or str(error)) from None
        ptx = nvrtc.getPTX(program)
        return Binary(
            (nvrtc.getCUBIN(program) if arch in known else ptx) + b"\0",  # CuPy drops the last byte of both
            nvrtc.getLoweredName(program, source.name),
            parameters_of(source, signature_in(ptx.decode(errors="replace"))),
            nvrtc.getProgramLog(program),
        )
    finally:
        nvrtc.destroyProgram(program)


def signature_in(ptx: str) -> tuple[int, ...]:
    found = re.search(r"\.b8 benchkit_signature\[(\d+)\] = \{([\d, ]+)\}", ptx)
    if not found:
        raise CompileError("NVRTC's output does not describe the kernel's parameters")
    data = bytes(map(int, found[2].split(","))).ljust(int(found[1]), b"\0")
    return struct.unpack(f"<{len(data) // 4}i", data)
