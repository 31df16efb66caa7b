"""A group-wise call, reduced to the numbers that its kernels need."""

from dataclasses import dataclass
from typing import Literal

import benchkit


@dataclass(frozen=True)
class Groups:
    batch: int
    pixels: int
    channels: int
    groups: int
    channels_last: bool
    skip: Literal["none", "full", "channel"]
    """A `channel` skip holds batch × channels values."""
    bias: bool
    want_sum: bool
    silu: bool
    epsilon: float
    dtype: str
    weight_dtype: str

    @property
    def per_group(self) -> int:
        return self.channels // self.groups

    @property
    def size(self) -> int:
        return self.batch * self.pixels * self.channels

    @classmethod
    def of(cls, call: benchkit.Call) -> "Groups":
        x, skip = call.layouts["X"], call.layouts.get("skip")
        channels_last = bool(call.attrs["channels_last"])
        batch, channels = x.shape[0], x.shape[-1 if channels_last else 1]
        return cls(
            batch=batch,
            pixels=x.size // (batch * channels),
            channels=channels,
            groups=call.attrs["groups"],
            channels_last=channels_last,
            skip="none" if skip is None else "full" if skip.shape == x.shape else "channel",
            bias="bias" in call.inputs,
            want_sum="S" in call.outputs,
            silu=bool(call.attrs["activation"]),
            epsilon=call.attrs["epsilon"],
            dtype=x.dtype,
            weight_dtype=call.layouts["gamma"].dtype,
        )


def require_dense(call: benchkit.Call) -> None:
    for name, layout in call.layouts.items():
        if not layout.dense:
            raise benchkit.Unsupported(f"{name} has strides {list(layout.strides)}; this kernel reads dense tensors")
