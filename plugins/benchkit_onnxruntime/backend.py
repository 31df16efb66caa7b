"""Which providers work here, best first, and why the others do not."""

import numpy as np

import benchkit
from benchkit_onnxruntime import hardware, runtime, session
from benchkit_onnxruntime.device import CpuDevice, GpuDevice

KINDS = ("gpu", "cpu", "software")
"""A software adapter is slower than the CPU provider on the same cores, so it is never the default."""


class OrtBackend(benchkit.Backend):
    name = "onnxruntime"

    def survey(self) -> tuple[list[benchkit.DeviceInfo], dict[str, str]]:
        """The devices that open, and what each of the other providers lacks."""
        found, missing = [hardware.cpu()], {}
        for provider, describe in (("cuda", hardware.cuda), ("webgpu", hardware.webgpu)):
            try:
                info = describe()
                self.open(info)  # a provider can be installed and still refuse the driver
                found.append(info)
            except benchkit.Unavailable as reason:
                missing[provider] = str(reason)
        return sorted(found, key=lambda info: KINDS.index(info.kind)), missing

    def devices(self) -> list[benchkit.DeviceInfo]:
        return self.survey()[0]

    def open(self, info: benchkit.DeviceInfo) -> CpuDevice | GpuDevice:
        if info.id == "cpu":
            return CpuDevice(info)
        try:
            if info.id == "cuda":
                runtime.ort().preload_dlls()  # finds a CUDA that pip installed
            return GpuDevice(info)
        except Exception as error:
            advice = hardware.NO_CUDA if info.id == "cuda" else hardware.NO_ADAPTER
            raise benchkit.Unavailable(f"it does not start ({runtime.cause(error)}); {advice}") from error

    def diagnose(self, info: benchkit.DeviceInfo) -> str:
        device: benchkit.Device = self.open(info)
        values = np.arange(-4, 4, dtype=np.float16) / 8
        layout, tensors = benchkit.Layout("float16", values.shape, (1,)), {}
        for name, factor in {"A": 1, "B": 2, "C": 0}.items():
            buffer = device.alloc(layout.nbytes)
            device.write(buffer, 0, (factor * values).view(np.uint8))
            tensors[name] = device.view(buffer, layout)
        outputs = {"C": tensors.pop("C")}
        try:
            launch = session.prepare(
                benchkit.Call("Add", tensors, outputs, {}, {}, device, dict.fromkeys("ABC", layout))
            )
        except Exception as error:
            raise benchkit.Unavailable(f"a float16 graph does not run: {runtime.cause(error)}") from error
        got = device.fetch(device.run(launch, 1).value[0])
        if not np.array_equal(got, 3 * values):
            raise benchkit.Unavailable(f"a float16 graph gave {got}, not {3 * values}; try another driver")
        missing = self.survey()[1] if info.id == "cpu" else {}  # the one device that is always listed speaks for them
        return ". ".join(["runs a float16 graph", *(f"{name} is unavailable: {why}" for name, why in missing.items())])
