"""Which devices torch sees, in which order, and under which names."""

from collections import Counter
from importlib import import_module
from typing import Any

import benchkit
from benchkit_common.host import cpu_name, cuda_lock


def require(package: str, extra: str) -> Any:
    try:
        return import_module(package)
    except (ImportError, OSError) as error:
        raise benchkit.Unavailable(
            f'{package} does not load ({error}); install it with `pip install ".[{extra}]"` from benchkit\'s checkout'
        ) from error


def cards(torch: Any, kind: str) -> list[benchkit.DeviceInfo]:
    """The devices of `torch.cuda`, which also serves ROCm, or of `torch.xpu`."""
    api, infos = getattr(torch, kind), []
    seen: Counter[str] = Counter()
    for index in range(api.device_count() if api.is_available() else 0):
        card = api.get_device_properties(index)
        if kind == "xpu":
            runtime, cache = f"XPU driver {card.driver_version}", getattr(card, "last_level_cache_size", 0)
        else:
            runtime = f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
            cache = card.L2_cache_size
        infos.append(
            benchkit.DeviceInfo(
                id=f"{kind}:{index}",
                name=card.name,
                kind="gpu",
                driver=f"torch {torch.__version__}, {runtime}",
                lock=cuda_lock(card.name, index, seen[card.name]),
                memory=card.total_memory,
                # AMD cards have a larger cache behind the L2, whose size torch does not tell.
                details={"cache": None if torch.version.hip else cache or None},
            )
        )
        seen[card.name] += 1
    return infos


class TorchBackend(benchkit.Backend):
    name = "torch"

    def devices(self) -> list[benchkit.DeviceInfo]:
        torch = require("torch", "torch")
        host, driver = cpu_name(), f"torch {torch.__version__}"
        # Apple's GPU has its chip's name. The record's must differ from the CPU's, to have its own history.
        mps = benchkit.DeviceInfo("mps", f"{host} (MPS)", "gpu", driver, lock=f"gpu:{host.lower()}:0")
        cpu = benchkit.DeviceInfo("cpu", host, "cpu", driver, details={"threads": torch.get_num_threads()})
        return [*cards(torch, "cuda"), *([mps] if torch.backends.mps.is_available() else []), *cards(torch, "xpu"), cpu]

    def open(self, info: benchkit.DeviceInfo) -> benchkit.Device:
        require("torch", "torch")
        from benchkit_torch.device import TorchDevice

        return TorchDevice(info, info.id)

    def diagnose(self, info: benchkit.DeviceInfo) -> str:
        torch, device = require("torch", "torch"), self.open(info)
        from benchkit_torch.doctor import compiler_note, require_tripling

        require_tripling(device, lambda x: lambda: 3 * x)
        return f"runs a float16 kernel; {compiler_note(torch.device(info.id).type)}"
