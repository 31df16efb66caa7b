"""A row-wise call, reduced to the numbers that its kernels need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import benchkit
from benchkit_common.strides import Axes, coalesce

ROLES = {
    "LayerNormalization": {"x": "X", "gamma": "Scale", "beta": "B", "y": "Y", "mean": "Mean", "rstd": "InvStdDev"},
    "SkipLayerNormalization": {
        **{"x": "input", "skip": "skip", "bias": "bias", "gamma": "gamma", "beta": "beta"},
        **{"y": "output", "s": "input_skip_bias_sum", "mean": "mean", "rstd": "inv_std_var"},
    },
    "RMSNormalization": {"x": "X", "gamma": "scale", "y": "Y"},
    "Softmax": {"x": "input", "y": "output"},
}


@dataclass(frozen=True)
class Rows:
    kind: Literal["layer", "rms", "softmax"]
    names: Mapping[str, str]
    """The op's name for each role that is present. `mean` and `rstd` hold one float32 per row, densely."""
    across: Axes
    """From row to row. Strides are by role, for all but `mean` and `rstd`."""
    along: Axes
    """Within a row."""
    epsilon: float

    @classmethod
    def of(cls, call: benchkit.Call) -> "Rows":
        names = {role: name for role, name in ROLES[call.op].items() if name in call.layouts}
        layouts = {role: call.layouts[name] for role, name in names.items() if role not in ("mean", "rstd")}
        full = layouts["x"].shape
        axis = call.attrs.get("axis", -1) % len(full)
        along = [axis] if call.op == "Softmax" else list(range(axis, len(full)))
        return cls(
            kind="softmax" if call.op == "Softmax" else "rms" if call.op == "RMSNormalization" else "layer",
            names=names,
            across=coalesce(layouts, full, (other for other in range(len(full)) if other not in along)),
            along=coalesce(layouts, full, along),
            epsilon=call.attrs.get("epsilon", 0.0),
        )
