"""A launch as data, which can be bound to a device or compiled with none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import benchkit

POINTEES = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "uint32": "u32"}
"""The dtypes that plans may use, as Triton's signatures spell them."""
FLOATS = ("float16", "bfloat16", "float32")
NARROW = 1 << 30
"""Up to this many elements, indices are 32-bit, with room to spare for a tile's overhang."""


@dataclass(frozen=True)
class Step:
    kernel: str
    """`module.function`, in the `kernels` folder."""
    programs: int
    tensors: Mapping[str, str | None]
    """For each pointer parameter, the name of an input, an output or scratch, or None if it is absent."""
    constants: Mapping[str, Any]

    @property
    def function(self) -> Any:
        module, _, name = self.kernel.partition(".")
        return getattr(import_module(f"benchkit_triton.kernels.{module}"), name)


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    workgroup_size: int
    scratch: Mapping[str, int] = field(default_factory=dict)
    """Float32 buffers, by their number of elements."""

    def warps(self, warp_size: int) -> int:
        if self.workgroup_size < warp_size:
            raise benchkit.Unsupported(f"WORKGROUP_SIZE {self.workgroup_size} is less than a warp of {warp_size}")
        return self.workgroup_size // warp_size


Planner = Callable[[benchkit.Call], Plan]
"""It reads a call's layouts, attributes and config, and the names of its tensors, but never the device."""


def tunable(call: benchkit.Call, name: str, least: int, most: int, power_of_two: bool = False) -> int:
    value = call.config[name]
    if not isinstance(value, int) or not least <= value <= most or (power_of_two and value & (value - 1)):
        kind = "a power of two" if power_of_two else "an integer"
        raise benchkit.Unsupported(f"{name} must be {kind} from {least} to {most}, not {value!r}")
    return value


def require_floats(call: benchkit.Call) -> None:
    for layout in call.layouts.values():
        if layout.dtype not in FLOATS:
            raise benchkit.Unsupported(f"this kernel reads {', '.join(FLOATS)}, not {layout.dtype}")


def is_wide(call: benchkit.Call) -> bool:
    """Whether indices need 64 bits. Gaps make a tensor reach further than its size, and repeats less far."""
    return any(max(layout.size, layout.span) > NARROW for layout in call.layouts.values())


def bind(plan: Plan, tensors: Mapping[str, Any], device: Any) -> Callable[[], None]:
    """Allocates the scratch and compiles the steps."""
    import torch

    scratch = {name: torch.empty(n, dtype=torch.float32, device=device.where) for name, n in plan.scratch.items()}
    given = {name: getattr(t, "withheld", t) for name, t in tensors.items()}
    named, warps, calls = given | scratch, plan.warps(device.warp_size), []
    for step in plan.steps:
        # ROCm counts a grid's threads in 32 bits, which is stricter than CUDA's limit on blocks.
        if step.programs * plan.workgroup_size >= 1 << 32:
            raise benchkit.Unsupported(f"{step.programs:,} programs are more than one grid holds")
        pointers = {parameter: named[name] if name else None for parameter, name in step.tensors.items()}
        arguments, grid = {**pointers, **step.constants, "num_warps": warps}, (step.programs,)
        step.function.warmup(grid=grid, **arguments)
        calls.append(partial(step.function[grid], **arguments))

    def launch() -> None:
        for call in calls:
            call()

    return launch


def prepare(planner: Planner, call: benchkit.Call) -> Callable[[], None]:
    return bind(planner(call), {**call.inputs, **call.outputs}, call.device)


def reducing_kernel(op: str, planner: Callable[[benchkit.Call], Plan]) -> benchkit.Kernel:
    """The group-wise and row-wise families have the same tunables."""
    return benchkit.Kernel(
        op,
        "triton",
        "fused",
        partial(prepare, planner),
        tunables={
            "WORKGROUP_SIZE": [256, 128, 512],
            "THREADS": [131072, 524288, 4096],
            "VECTORS": [2, 1],
            "HELD": [64, 0],
        },
        # The interpreter pays by the program. Its tiles are the GPU's.
        device_defaults={"emulator": {"THREADS": 4096}},
    )
