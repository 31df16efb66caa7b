"""An open adapter: memory for the core, and `scratch`, `uniform` and `dispatch` for kernels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

import benchkit
from benchkit import Array
from benchkit_common.host import cache_bytes
from benchkit_common.sizes import ceil_div
from benchkit_wgpu import copies
from benchkit_wgpu.clock import Clock, finish, record
from benchkit_wgpu.launch import ALIGNMENT, Dispatch, View, fold, shader
from benchkit_wgpu.pipelines import Constants, Pipelines

FEATURES = ("timestamp-query", "shader-f16", "subgroup")
GPU_BALLAST = 256 << 20
"""WebGPU does not tell a cache's size. This is twice the largest on a graphics card."""


def wanted_features(adapter: Any) -> list[str]:
    return [feature for feature in FEATURES if feature in adapter.features]


class WgpuDevice(benchkit.Device):
    def __init__(self, info: benchkit.DeviceInfo, adapter: Any) -> None:
        super().__init__(info)
        self.gpu = adapter.request_device_sync(
            required_features=wanted_features(adapter), required_limits=adapter.limits
        )
        self.features: frozenset[str] = frozenset(self.gpu.features)
        self.limits: dict[str, int] = dict(self.gpu.limits)
        self.max_binding = self.limits["max-storage-buffer-binding-size"] // ALIGNMENT * ALIGNMENT
        self.pipelines = Pipelines(self.gpu)
        self.clock = Clock(self.gpu)
        self.clock.calibrate(self._touch(ALIGNMENT), self._touch(16 << 20))
        self.tick = self.clock.tick

    def scratch(self, nbytes: int) -> View:
        """Zeroed storage that lives as long as the dispatches that bind it."""
        return View(self.alloc(nbytes), (nbytes,), "uint8", (1,))

    def uniform(self, data: bytes) -> View:
        """A buffer for a `var<uniform>`."""
        padded = data.ljust(whole_vectors(len(data)), b"\0")
        self._require_bytes("a uniform", len(padded), self.limits["max-uniform-buffer-binding-size"])
        return View(self.gpu.create_buffer_with_data(data=padded, usage="UNIFORM"), (len(data),), "uint8", (1,))

    def dispatch(
        self,
        source: str,
        entry: str,
        bindings: Sequence[View | None],
        groups: int | Sequence[int],
        constants: Constants | None = None,
        kinds: Sequence[str] = (),
    ) -> Dispatch:
        """One step of a launch, which is a list of these.

        `bindings[i]` is `@group(0) @binding(i)`, or None if the entry point does not use it. `groups` counts
        workgroups, in up to three dimensions. `constants` sets the shader's `override` declarations. `kinds[i]` is
        binding i's WebGPU buffer type; with them, the entry point need not use all that is bound.
        """
        grid = (groups,) if isinstance(groups, int) else tuple(groups)
        if max(grid) > (limit := self.limits["max-compute-workgroups-per-dimension"]):
            raise benchkit.Unsupported(f"{max(grid):,} workgroups in one dimension are past the limit of {limit:,}")
        views = {index: view for index, view in enumerate(bindings) if view is not None}
        entries = [{"binding": index, "resource": self._resource(view)} for index, view in views.items()]
        layout = tuple((index, kinds[index]) for index in views) if kinds else None
        pipeline = self.pipelines.get(source, entry, constants or {}, layout)
        bind_group = self.gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        return Dispatch(pipeline, bind_group, grid, tuple(views.values()))

    def _resource(self, view: View) -> dict[str, Any]:
        self._require_bytes("a binding", view.layout.nbytes, self.max_binding)
        # To the buffer's end: WebGPU clamps or drops a store outside the binding, which would hide it from the guard.
        size = min(view.buffer.size - view.offset, self.max_binding)
        return {"buffer": view.buffer, "offset": view.offset, "size": size}

    @staticmethod
    def _require_bytes(what: str, nbytes: int, limit: int) -> None:
        if nbytes > limit:
            raise benchkit.Unsupported(f"{what} of {nbytes:,} bytes is past the adapter's limit of {limit:,}")

    def alloc(self, nbytes: int) -> Any:
        import wgpu

        size = whole_vectors(nbytes)
        self._require_bytes("a buffer", size, self.limits["max-buffer-size"])
        try:
            return self.gpu.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
        except wgpu.GPUOutOfMemoryError as error:
            raise benchkit.Unsupported(f"the adapter has no room for a buffer of {size:,} bytes") from error

    def view(self, buffer: Any, layout: benchkit.Layout) -> View:
        return View(buffer, layout.shape, layout.dtype, layout.strides, layout.offset)

    def write(self, buffer: Any, offset: int, data: Array) -> None:
        if data.size:
            self.gpu.queue.write_buffer(buffer, offset, data)
            finish(self.gpu)  # frees the staging copy, which would otherwise pile up to the tensor's size

    def read(self, buffer: Any, offset: int, nbytes: int) -> Array:
        # wgpu reads a size of 0 as "the rest".
        return np.frombuffer(self.gpu.queue.read_buffer(buffer, offset, nbytes) if nbytes else b"", np.uint8)

    def run(self, launch: Sequence[Dispatch], n: int) -> benchkit.Sample:
        if not isinstance(launch, list | tuple) or not all(isinstance(step, Dispatch) for step in launch):
            raise TypeError("on wgpu, prepare returns a list of what call.device.dispatch(...) returns")
        return self.clock.sample(launch, n)

    def _touch(self, nbytes: int) -> list[Dispatch]:
        """A launch that changes every cache line of `nbytes` of new memory."""
        sizes = [min(self.max_binding, nbytes - start) for start in range(0, nbytes, self.max_binding)]
        return [self.dispatch(shader("touch"), "touch", [self.scratch(n)], fold(ceil_div(n, 64 * 256))) for n in sizes]

    @cached_property
    def _flush(self) -> list[Dispatch]:
        return self._touch(2 * cache_bytes() if self.info.kind == "software" else GPU_BALLAST)

    def flush(self) -> None:
        self.gpu.queue.submit([record(self.gpu, self._flush, 1)])

    def copies(self) -> list[benchkit.Kernel]:
        return copies.kernels()


def whole_vectors(nbytes: int) -> int:
    """Rounded up so that any buffer can be bound as an `array<vec4<u32>>`."""
    return 16 * max(1, ceil_div(nbytes, 16))
