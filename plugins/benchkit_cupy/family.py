"""What the kernel families share: types, checks, and the merge in a split reduction."""

from typing import Any

import benchkit
from benchkit_common.sizes import ceil_div, power_above
from benchkit_cupy.function import CudaDevice, Launch
from benchkit_cupy.source import KERNELS

WARP = 32
DTYPES = {"float32": 0, "float16": 1, "bfloat16": 2}
"""As in kernels/elements.cuh."""
WIDTHS = {"float32": 4, "float16": 8, "bfloat16": 8}
"""Elements in 16 bytes."""
SUMMARY_BYTES = {"merge_parts": 16, "merge_powers": 8}
"""By the entry point of kernels/merge.cu."""
WORKGROUP_SIZES = [256, 128, 512]


def require_supported(call: benchkit.Call) -> None:
    for layout in call.layouts.values():
        if layout.dtype not in DTYPES:
            raise benchkit.Unsupported(f"this kernel reads {', '.join(DTYPES)}, not {layout.dtype}")
    for name, value in call.config.items():
        if not isinstance(value, int) or value < 1:
            raise benchkit.Unsupported(f"{name} must be a positive integer, not {value!r}")
    if (size := call.config["WORKGROUP_SIZE"]) % WARP or size > 1024:
        raise benchkit.Unsupported(f"WORKGROUP_SIZE must be a multiple of {WARP} up to 1024, not {size}")


def team_for(values: int, workgroup_size: int) -> int:
    """A power of two within a warp, or the whole block."""
    return workgroup_size if values > 4 * WARP else min(WARP, power_above(values))


def merging(device: CudaDevice, entry: str, sets: int, count: int, size: int) -> tuple[Any, Any, Launch]:
    """Scratch for `count` parts of each set, scratch for the sets' totals, and the launch between them."""
    team = team_for(count, size)
    parts, totals = (device.scratch(n * SUMMARY_BYTES[entry]) for n in (sets * count, sets))
    merge = device.compile(KERNELS / "merge.cu", entry, {"WORKGROUP_SIZE": size, "TEAM": team})
    return parts, totals, merge.bind(ceil_div(sets * team, size), size, [parts, totals, sets, count])
