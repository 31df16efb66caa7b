"""The checks behind `benchkit doctor`."""

import os
import shutil
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

import benchkit


def require_tripling(device: benchkit.Device, prepare: Callable[[Any], Callable[[], Any]]) -> None:
    """`prepare(x)` gives a launch that should return 3·x, in float16."""
    values = np.arange(-64, 64, dtype=np.float16) / 8
    try:
        buffer = device.alloc(values.nbytes)
        device.write(buffer, 0, values.view(np.uint8))
        launch = prepare(device.view(buffer, benchkit.Layout("float16", values.shape, (1,))))
        got = device.fetch(device.run(launch, 1).value)
    except Exception as error:
        raise benchkit.Unavailable(f"a float16 kernel does not run: {type(error).__name__}: {error}") from error
    if not np.array_equal(got, 3 * values):
        raise benchkit.Unavailable(f"a float16 kernel gave {got[:4]}..., not {3 * values[:4]}...; try another driver")


def missing_for_compile(kind: str) -> str | None:
    """What torch.compile lacks on this type of device. It is looked for, as a first compile takes half a minute."""
    if kind in ("cuda", "xpu") and not find_spec("triton"):
        return 'Triton: install it with `pip install ".[triton]"` from benchkit\'s checkout'
    compiler = os.environ.get("CXX") or {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    if kind == "cpu" and not shutil.which(compiler):
        return f"a C++ compiler: install {compiler}, or name another in CXX"
    return None


def compiler_note(kind: str) -> str:
    missing = missing_for_compile(kind)
    return f"the `compile` kernels need {missing}" if missing else "torch.compile's compiler is installed"
