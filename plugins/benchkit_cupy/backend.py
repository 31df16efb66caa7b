"""Which devices there are, and what each of them lacks."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import benchkit
from benchkit_common.host import cuda_lock
from benchkit_cupy import bare, nvrtc
from benchkit_cupy.emulator import build
from benchkit_cupy.emulator.device import Emulator
from benchkit_cupy.function import CudaDevice
from benchkit_cupy.gpu import GpuDevice
from benchkit_cupy.source import KERNELS, CompileError, Source

EMULATOR = benchkit.DeviceInfo("emulator", "CUDA emulator", "emulator")
DIAGNOSE = KERNELS / "diagnose.cu"


def gpus(cupy: Any) -> list[benchkit.DeviceInfo]:
    runtime = cupy.cuda.runtime
    version = runtime.driverGetVersion()
    if not version:
        raise benchkit.Unavailable("there is no NVIDIA driver")
    driver = f"CUDA {version // 1000}.{version % 1000 // 10}"
    try:
        cards = [runtime.getDeviceProperties(index) for index in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        hint = '; update it, or use the extra ".[cuda12]"' if "InsufficientDriver" in str(error) else ""
        raise benchkit.Unavailable(f"the NVIDIA driver ({driver}) offers no GPU: {error}{hint}") from None
    infos = []
    seen: Counter[str] = Counter()
    for index, card in enumerate(cards):
        name = card["name"].decode()
        details = {
            "arch": 10 * card["major"] + card["minor"],
            "multiprocessors": card["multiProcessorCount"],
            "l2_bytes": card["l2CacheSize"],
            "block_shared": card["sharedMemPerBlockOptin"],
            "cupy": cupy.__version__,
        }
        lock, memory = cuda_lock(name, index, seen[name]), card["totalGlobalMem"]
        infos.append(benchkit.DeviceInfo(str(index), name, "gpu", driver, lock, memory, details=details))
        seen[name] += 1
    return infos


def gpu_outlook() -> str:
    """The first piece that a run on a GPU would miss."""
    try:
        nvrtc.compile_for(Source.of(DIAGNOSE, "triple"), 80)
    except (benchkit.Unavailable, CompileError) as error:
        return f"for a GPU: {error}"
    try:
        gpus(nvrtc.load_cupy())
    except benchkit.Unavailable as error:
        return f"NVRTC compiles it for sm_80, but {error}"
    return "NVRTC compiles it for sm_80"


def run_float16(device: CudaDevice) -> None:
    values = np.arange(-64, 64, dtype=np.float16) / 8
    buffer = device.alloc(values.nbytes)
    device.write(buffer, 0, values.view(np.uint8))
    array = device.view(buffer, benchkit.Layout("float16", values.shape, (1,)))
    launch = device.compile(DIAGNOSE, "triple").bind(1, values.size, [array])
    for _ in range(2):  # the second is behind the stream blocker
        device.run(launch, 1)
    if not np.array_equal(device.read(buffer, 0, values.nbytes).view(np.float16), 9 * values):
        raise benchkit.Unavailable("a float16 kernel ran, but gave wrong values")


class CupyBackend(benchkit.Backend):
    name = "cupy"
    suffixes = (".cu",)

    def devices(self) -> list[benchkit.DeviceInfo]:
        try:
            return [*gpus(nvrtc.load_cupy()), EMULATOR]
        except benchkit.Unavailable as reason:
            return [replace(EMULATOR, details={"why_no_gpu": str(reason)})]

    def open(self, info: benchkit.DeviceInfo) -> CudaDevice:
        if info.kind == "emulator":
            return Emulator(info)
        nvrtc.load_nvrtc()
        nvrtc.header_folder()
        return GpuDevice(info, nvrtc.load_cupy())

    def load(self, path: Path) -> benchkit.Kernel:
        return bare.load(path)

    def diagnose(self, info: benchkit.DeviceInfo) -> str:
        if info.kind != "emulator":
            run_float16(self.open(info))
            return f"compiles a float16 kernel for sm_{info.details['arch']} and runs it"
        try:
            run_float16(self.open(info))
        except (benchkit.Unavailable, CompileError) as error:
            raise benchkit.Unavailable(f"{error}; {gpu_outlook()}") from None
        return f"runs a float16 kernel through {build.find_compiler().version}; {gpu_outlook()}"
