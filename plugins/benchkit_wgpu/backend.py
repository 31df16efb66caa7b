"""Which adapters there are, in which order, and under which names."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import benchkit
from benchkit_wgpu import bare, native
from benchkit_wgpu.device import WgpuDevice, wanted_features
from benchkit_wgpu.launch import shader

TYPES = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
APIS = ("Vulkan", "Metal", "D3D12", "OpenGL")
NO_ADAPTER = (
    "wgpu found no adapter. Install your GPU's driver or, for a software adapter on Debian or Ubuntu, "
    "run `apt-get install mesa-vulkan-drivers libvulkan1`"
)


def rank(adapter: Any) -> tuple[int, ...]:
    pairs = (TYPES, adapter.info["adapter_type"]), (APIS, adapter.info["backend_type"])
    return tuple(order.index(value) if value in order else len(order) for order, value in pairs)


def product(name: str) -> str:
    """An adapter's name without what drivers add: `(LLVM 15.0.6, 256 bits)`, `/PCIe/SSE2`, a leading `Mesa`."""
    return re.sub(r"^Mesa |/(PCIe?|SSE2).*| \(.*\)$", "", name.strip())


def describe(adapters: Iterable[Any]) -> list[benchkit.DeviceInfo]:
    infos: list[benchkit.DeviceInfo] = []
    seen: Counter[tuple[str, str]] = Counter()
    for adapter in adapters:
        name, api = product(adapter.info["device"]), adapter.info["backend_type"]
        software = adapter.info["adapter_type"] == "CPU"
        infos.append(
            benchkit.DeviceInfo(
                id=str(len(infos)),
                name=f"{name} ({api})",
                kind="software" if software else "gpu",
                driver=adapter.info["description"],
                # Each API lists the same cards again, so they are counted within an API.
                lock="cpu" if software else f"gpu:{name.lower()}:{seen[name, api]}",
                max_buffer=adapter.limits["max-buffer-size"],
                word=4,
                details={
                    "adapter": adapter.info["device"],
                    "api": api,
                    "type": adapter.info["adapter_type"],
                    "features": wanted_features(adapter),
                    "max_binding": adapter.limits["max-storage-buffer-binding-size"],
                },
            )
        )
        seen[name, api] += 1
    return infos


def adapters() -> list[Any]:
    try:
        import wgpu

        native.shorten_start()
        found = wgpu.gpu.enumerate_adapters_sync()
    except (ImportError, OSError) as error:
        raise benchkit.Unavailable(f"wgpu does not load ({error}); run `pip install wgpu`") from error
    if not found:
        raise benchkit.Unavailable(NO_ADAPTER)
    return sorted(found, key=rank)


class WgpuBackend(benchkit.Backend):
    name = "wgpu"
    suffixes = (".wgsl",)
    runs_functions = False

    def devices(self) -> list[benchkit.DeviceInfo]:
        return describe(adapters())

    def open(self, info: benchkit.DeviceInfo) -> WgpuDevice:
        found = adapters()
        for adapter, present in zip(found, describe(found), strict=True):
            if (present.id, present.name) == (info.id, info.name):
                return WgpuDevice(info, adapter)
        raise benchkit.Unavailable(f"adapter {info.id}, {info.name}, is no longer there")

    def load(self, path: Path) -> benchkit.Kernel:
        return bare.load(path)

    def diagnose(self, info: benchkit.DeviceInfo) -> str:
        device = self.open(info)
        values = np.arange(-4, 4, dtype=np.float16) / 8
        data = device.scratch(values.nbytes)
        device.write(data.buffer, 0, values.view(np.uint8))
        device.run([device.dispatch(shader("elements", "diagnose"), "triple", [data], 1)], 1)
        got = device.read(data.buffer, 0, values.nbytes).view(np.float16)
        if not np.array_equal(got, 3 * values):
            raise benchkit.Unavailable(f"a float16 shader gave {got}, not {3 * values}; try another driver")
        return f"runs a float16 shader; {device.clock.fault or 'has a device clock'}"
