"""For `benchkit doctor`. Run as a module, it compiles a small float16 kernel with no GPU."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import benchkit
from benchkit_triton.launch import Plan, Step, bind

COUNT = 128
TRIPLE = Plan((Step("diagnose.triple", 1, {"x": "x", "y": "y"}, {"COUNT": COUNT}),), 128)
TARGET = "sm_80"


def diagnose(info: benchkit.DeviceInfo) -> str:
    from benchkit_torch.doctor import require_tripling
    from benchkit_triton.device import TritonDevice

    device = TritonDevice(info)
    if not device.interpreted and not any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"])):
        raise benchkit.Unavailable("Triton builds its launcher with a C compiler: install gcc, or name another in CC")

    def prepare(x: Any) -> Callable[[], Any]:
        y = x.new_zeros(COUNT)
        launch = bind(TRIPLE, {"x": x, "y": y}, device)
        return lambda: (launch(), y)[1]

    require_tripling(device, prepare)
    if not device.interpreted:
        return "compiles and runs a float16 kernel"
    return f"interprets a float16 kernel; {compiler_note()}{gpu_note()}"


def compiler_note() -> str:
    command, environment = [sys.executable, "-m", __name__], {**os.environ, "TRITON_INTERPRET": "0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise benchkit.Unavailable(f"interprets a float16 kernel, but does not compile it for {TARGET}: {last}")
    return f"compiles it for {TARGET}"


def gpu_note() -> str:
    import torch

    if torch.cuda.is_available():
        return ""
    if torch.version.cuda or torch.version.hip:
        return "; torch finds no GPU: it needs a card and its driver"
    return f"; a GPU needs a CUDA or ROCm build of torch, which {torch.__version__} is not"


if __name__ == "__main__":
    from benchkit_triton.ahead import compile_plan

    compile_plan(TRIPLE, dict.fromkeys("xy", benchkit.Layout("float16", (COUNT,), (1,))), TARGET)
