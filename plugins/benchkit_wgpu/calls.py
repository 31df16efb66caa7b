"""What every fused kernel does with a call: declines what it cannot take, and spreads threads over a grid."""

from collections.abc import Mapping, Sequence

import benchkit
from benchkit_common.sizes import ceil_div
from benchkit_wgpu.launch import DTYPES, Dispatch, View, fold

MAX_ELEMENTS = 1 << 31


def require_supported(call: benchkit.Call) -> None:
    for layout in call.layouts.values():
        if layout.dtype not in DTYPES:
            raise benchkit.Unsupported(f"this kernel reads {', '.join(DTYPES)}, not {layout.dtype}")
        if layout.size > MAX_ELEMENTS:
            raise benchkit.Unsupported(
                f"{layout.size:,} elements are past the {MAX_ELEMENTS:,} that 32-bit indices reach"
            )


def counts(call: benchkit.Call, *names: str) -> list[int]:
    """The values of tunables that count something."""
    for name in names:
        if not isinstance(value := call.config[name], int) or value < 1:
            raise benchkit.Unsupported(f"{name} must be a positive integer, not {value!r}")
    return [call.config[name] for name in names]


def spread(
    call: benchkit.Call,
    source: str,
    entry: str,
    bindings: Sequence[View | None],
    threads: int,
    given: Mapping[str, float],
) -> Dispatch:
    tuned = {name: call.config[name] for name in ("WORKGROUP_SIZE", "HALF_BY_BITS")}
    grid = fold(ceil_div(threads, tuned["WORKGROUP_SIZE"]))
    dispatch: Dispatch = call.device.dispatch(source, entry, bindings, grid, {**given, **tuned})
    return dispatch
