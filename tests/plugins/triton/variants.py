"""A plugin that reaches the forms of `fused` which no small case does."""

from dataclasses import replace
from functools import partial

import benchkit
from benchkit_triton import copies, elementwise, group_norm, launch, rows


def widened(family, call):
    plan = family.plan(call)
    return replace(plan, steps=tuple(replace(s, constants={**s.constants, "WIDE": True}) for s in plan.steps))


def copied(shape, call):
    """A + B, with the sum passed through a copy kernel."""
    import torch

    def run():
        total = (call.inputs["A"] + call.inputs["B"]).view(torch.uint32)
        plan = copies.plan(*shape, replace(call, layouts={"src": call.layouts["C"]}))
        launch.bind(plan, {"src": total, "dst": call.outputs["C"].view(torch.uint32)}, call.device)()

    return run


@benchkit.hookimpl
def benchkit_kernels():
    return [
        *(
            replace(
                family.fused(op), name="wide", default=False, prepare=partial(launch.prepare, partial(widened, family))
            )
            for family in (elementwise, rows, group_norm)
            for op in family.OPS
        ),
        *(benchkit.Kernel("Add", "triton", f"copied-{s[0]}", partial(copied, s), default=False) for s in copies.SHAPES),
    ]
