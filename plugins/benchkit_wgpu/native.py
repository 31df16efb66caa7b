"""All that reaches past wgpu-py's public API, which is why its version is pinned."""

import re
from functools import cache
from typing import Any


def wait(gpu: Any) -> None:
    """Block until the device is idle. The public way goes through another thread, which adds to host times."""
    gpu._poll_wait()


def timestamp_period(gpu: Any) -> float:
    """Seconds in one unit of a timestamp. It is not a nanosecond on many AMD and Intel GPUs."""
    from wgpu.backends.wgpu_native._ffi import lib

    return float(lib.wgpuQueueGetTimestampPeriod(gpu.queue._internal)) * 1e-9


@cache
def shorten_start() -> None:
    """Look plain C type names up, where cffi would parse them. This halves the time to open a device.

    For each new name, such as `WGPULimits *`, cffi parses a list of all of wgpu's typedefs again.
    """
    from cffi import model  # type: ignore[import-untyped]
    from wgpu.backends.wgpu_native._ffi import ffi

    parser = getattr(ffi, "_parser", None)
    if parser is None or not hasattr(parser, "_declarations"):
        return
    parse = parser.parse_type

    def look_up(name: str) -> Any:
        found = re.fullmatch(r"(\w+) ?(\*|\[\]|)", name)
        base = found and parser._declarations.get(f"typedef {found[1]}")
        if not found or not base:
            return parse(name)
        return {"": base[0], "*": model.PointerType(base[0]), "[]": model.ArrayType(base[0], None)}[found[2]]

    parser.parse_type = look_up
