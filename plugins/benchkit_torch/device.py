"""An open torch device, for the torch and Triton backends alike. Importing this imports torch."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

import benchkit
from benchkit import Array
from benchkit_common.host import cache_bytes
from benchkit_numpy.device import HostDevice
from benchkit_torch import copies
from benchkit_torch.blocker import Blocker
from benchkit_torch.clock import EventClock, HostClock

GPU_CACHE = 256 << 20
"""For a GPU that does not tell its cache's size: the largest that there is."""


class TorchDevice(benchkit.Device):
    def __init__(self, info: benchkit.DeviceInfo, where: str) -> None:
        super().__init__(info)
        self.where = torch.device(where)
        # For the whole worker, not for each run: torch.compile would compile again if `prepare` saw another mode.
        torch.set_grad_enabled(False)
        self.api = getattr(torch, self.where.type)
        self.clock: EventClock | HostClock
        if self.where.type in ("cuda", "xpu"):
            self.api.set_device(self.where)
            self.clock = EventClock(self.api, Blocker(self.api, self._spinner()))
            self.tick, self.max_batch = EventClock.TICK, EventClock.MAX_BATCH
        else:
            self.clock = HostClock(self.api.synchronize)

    def _spinner(self) -> Callable[[int], Any]:
        """A kernel whose time grows with its argument, and which leaves the cache as it is."""
        if spin := getattr(self.api, "_sleep", None):
            return spin  # type: ignore[no-any-return]
        row = torch.ones(256, device=self.where)
        return lambda units: row.expand(units, 256).sum()

    def alloc(self, nbytes: int) -> Any:
        if self.where.type == "cpu":
            return torch.from_numpy(HostDevice(self.info).alloc(nbytes))
        try:
            return torch.empty(nbytes, dtype=torch.uint8, device=self.where)
        except torch.OutOfMemoryError as error:
            raise benchkit.Unsupported(f"the device has no room for a buffer of {nbytes:,} bytes") from error

    def view(self, buffer: Any, layout: benchkit.Layout) -> Any:
        if (self.where.type, layout.dtype) == ("mps", "float64"):
            raise benchkit.Unsupported("MPS has no float64")
        if any(step < 0 for step in layout.strides):
            raise benchkit.Unsupported("torch has no negative strides")
        dtype = getattr(torch, layout.dtype)
        return alias(buffer, dtype, layout.offset // layout.itemsize, layout.shape, layout.strides)

    def write(self, buffer: Any, offset: int, data: Array) -> None:
        target = buffer[offset : offset + data.size]
        if self.where.type == "cpu":
            target.numpy()[:] = data
        else:
            target.copy_(torch.from_numpy(data.copy()))  # torch has no read-only tensors

    def read(self, buffer: Any, offset: int, nbytes: int) -> Array:
        return np.asarray(buffer[offset : offset + nbytes].cpu().numpy())

    def run(self, launch: Callable[[], Any], n: int) -> benchkit.Sample:
        return self.clock.sample(launch, n)

    def fetch(self, native: Any) -> Array:
        if type(native) not in (torch.Tensor, torch.nn.Parameter):  # a subclass might compute when it is read
            raise TypeError(f"{type(native).__name__} is not a plain torch.Tensor")
        if native.device.type != self.where.type or native.layout != torch.strided:
            raise TypeError(f"a {native.layout} tensor on {native.device} is not a strided one on {self.where}")
        host = native.detach().cpu().resolve_conj().resolve_neg()
        if host.dtype == torch.bfloat16:
            import ml_dtypes

            bits: Array = host.view(torch.int16).numpy()
            return np.asarray(bits.view(ml_dtypes.bfloat16))
        return np.asarray(host.numpy())

    def poison(self, native: Any) -> None:
        # Through the storage, since torch refuses to write to some tensors: expanded, or from inference mode.
        shape = [n if step else min(n, 1) for n, step in zip(native.shape, native.stride(), strict=True)]
        target = alias(native, native.dtype, native.storage_offset(), shape, native.stride())
        if native.is_floating_point():
            target.fill_(torch.nan)
        else:  # as a signed type: the wide unsigned ones have few kernels
            target.view(getattr(torch, f"int{8 * native.element_size()}")).fill_(
                1 if native.dtype == torch.bool else 85
            )

    @cached_property
    def _flush(self) -> Callable[[], Any]:
        on_host = self.where.type == "cpu"
        cache = cache_bytes() if on_host else self.info.details.get("cache") or GPU_CACHE
        ballast = torch.zeros(2 * cache // 4, dtype=torch.int32, device=self.where)
        # Not a fill, which may bypass the cache. A CPU loads whole lines; a GPU, only the sectors that are touched.
        return partial(ballast[:: 16 if on_host else 1].add_, 1)

    def flush(self) -> None:
        self._flush()

    def copies(self) -> list[benchkit.Kernel]:
        return copies.kernels()

    def profile(self, launch: Callable[[], Any], label: str) -> None:
        self.api.synchronize()
        if self.where.type == "cuda":
            with self.api.nvtx.range("benchkit"), self.api.nvtx.range(nvtx_text(label)):
                launch()
                self.api.synchronize()
        else:
            launch()
            self.api.synchronize()


def alias(tensor: Any, dtype: Any, offset: int, shape: Any, strides: Any) -> Any:
    """A plain tensor on another's storage. Neither autograd nor torch.compile takes it for a view."""
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage(), offset, shape, strides)


def nvtx_text(label: str) -> str:
    """`nvtx.range` takes an ASCII format string."""
    return label.encode("ascii", "replace").decode().replace("{", "{{").replace("}", "}}")
