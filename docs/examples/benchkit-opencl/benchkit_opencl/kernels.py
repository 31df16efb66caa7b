"""The host side of kernels.cl. A launch enqueues one kernel and returns its event."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import benchkit

GROUP = 256


def bind(device: Any, entry: str, options: list[str], items: int, *args: Any) -> Callable[[], Any]:
    source = Path(__file__).with_name("kernels.cl").read_text()
    kernel = device.cl.Kernel(device.cl.Program(device.context, source).build(options), entry)
    grid = max(1, -(-items // GROUP)) * GROUP  # an empty tensor still needs an event
    # OpenCL does not keep a kernel's arguments alive, so the launch holds them.
    return partial(kernel, device.queue, (grid,), (GROUP,), *args)


def steps(layout: benchkit.Layout, rank: int) -> list[int]:
    """An input's stride along each axis of the output: 0 where it is broadcast."""
    own = [stride if n > 1 else 0 for n, stride in zip(layout.shape, layout.strides, strict=True)]
    return [0] * (rank - len(own)) + own


def add(call: benchkit.Call) -> Callable[[], Any]:
    a, b, c = (call.layouts[name] for name in "ABC")
    if c.dtype not in ("float16", "float32"):
        raise benchkit.Unsupported("float16 and float32 only")
    rank = len(c.shape)
    dense = all(layout.dense and layout.size == c.size for layout in (a, b))
    rows = np.array([*zip(c.shape, steps(a, rank), steps(b, rank), strict=True)], np.uint64)
    axes = call.device.alloc(max(rows.nbytes, 1))
    if rank:
        call.device.write(axes, 0, rows.ravel().view(np.uint8))
    options = [f"-DHALF={int(c.dtype == 'float16')}", f"-DRANK={0 if dense else rank}"]
    tensors = call.inputs["A"], call.inputs["B"], call.outputs["C"]
    return bind(call.device, "add", options, c.size, *tensors, axes, np.uint64(c.size))


def copy(entry: str, width: int, call: benchkit.Call) -> Callable[[], Any]:
    count = call.layouts["dst"].size // width
    return bind(call.device, entry, [], count, call.inputs["src"], call.outputs["dst"], np.uint64(count))


ADD = benchkit.Kernel(op="Add", backend="opencl", name="plain", prepare=add)
COPIES = [benchkit.Kernel("Copy", "opencl", f"copy{n}-v1", partial(copy, f"copy{n}", n)) for n in (1, 4)]
