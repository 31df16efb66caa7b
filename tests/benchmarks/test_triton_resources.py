"""What can be counted of the Triton kernels with no GPU, for a typical large case of each op."""

import math
from importlib.util import find_spec

import pytest

from plugins.triton.cases import case, inspect, planned

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs the triton extra")

SHARED_BYTES = {"sm_80": 164 << 10, "sm_90": 228 << 10}
CASES = {
    "Add 8192×4096": case("Add", (8192, 4096)),
    "Add 8192×4096, B transposed": case("Add", (8192, 4096), strides={"B": [1, 8192]}),
    "Mul 8192×4096 by 4096": case("Mul", (8192, 4096), B=[4096]),
    "Gelu 8192×4096": case("Gelu", (8192, 4096)),
    "LayerNormalization 8192×4096": case("LayerNormalization", (8192, 4096)),
    "LayerNormalization 8×1048576": case("LayerNormalization", (8, 1 << 20)),
    "SkipLayerNormalization 8192×4096, with the sum": case(
        "SkipLayerNormalization", (8192, 4096), outputs=["input_skip_bias_sum"]
    ),
    "RMSNormalization 8192×4096, bfloat16": case("RMSNormalization", (8192, 4096), "bfloat16"),
    "Softmax 32×1024×1024": case("Softmax", (32, 1024, 1024)),
    "Softmax 32×1024×1024, axis 1": case("Softmax", (32, 1024, 1024), axis=1),
    "Softmax 1024×32000": case("Softmax", (1024, 32000)),
    "Softmax 1024×128256": case("Softmax", (1024, 128256)),
    "GroupNorm 32×256×32×32, NCHW": case("GroupNorm", (32, 256, 32, 32), channels_last=0),
    "GroupNorm 1×512×512×128": case("GroupNorm", (1, 512, 512, 128)),
    "SkipGroupNorm 2×64×64×320, with S": case("SkipGroupNorm", (2, 64, 64, 320), outputs=["S"]),
}


def traffic(plan, layouts):
    """Bytes moved over the op's minimum, if the cache serves repeats within a pass and keeps nothing for the next."""
    own = {name: layout.size * layout.itemsize for name, layout in layouts.items()}
    sizes = own | {name: 4 * count for name, count in plan.scratch.items()}
    moved = sum(
        sizes[name] * (2 if step.kernel == "rows.looped" and role in ("x", "skip", "bias") else 1)
        for step in plan.steps
        for role, name in step.tensors.items()
        if name
    )
    return moved / sum(own.values())


def occupancy(facts, warps, target):
    """The share of a multiprocessor's 64 warps that can be resident.

    Each of its four schedulers has 16,384 registers, which a warp takes 256 at a time. The driver keeps 1 KiB of
    shared memory for each block.
    """
    by_registers = 4 * (16384 // (256 * math.ceil(facts["registers"] / 8))) // warps
    by_shared = SHARED_BYTES[target] // (128 * math.ceil(facts["shared"] / 128) + 1024)
    return min(by_registers, by_shared, 64 // warps, 32) * warps / 64


def test_launches_traffic_registers_and_occupancy(say):
    plans = {name: planned(written) for name, written in CASES.items()}
    compiled = {target: inspect(plans, target) for target in SHARED_BYTES}
    heads = [f"{what}, {target}" for target in compiled for what in ("registers", "occupancy")]
    say(f"| case | launches | bytes ÷ minimum | {' | '.join(heads)} |")
    say("|---" * (3 + len(heads)) + "|")
    for name, (plan, layouts) in plans.items():
        ratio = traffic(plan, layouts)
        assert ratio >= 1, "a plan leaves a tensor untouched"
        cells = [name, str(len(plan.steps)), f"{ratio:.2f}"]
        for target, found in compiled.items():
            assert not any(facts["spilled"] for facts in found[name]), "spills would add bytes that are not counted"
            cells.append(", ".join(str(facts["registers"]) for facts in found[name]))
            cells.append(", ".join(f"{occupancy(facts, plan.warps(32), target):.0%}" for facts in found[name]))
        say(f"| {' | '.join(cells)} |")
