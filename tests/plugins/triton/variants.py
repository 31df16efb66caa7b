"""A plugin that reaches the forms of `fused` which no small SkipGroupNorm case does."""

from dataclasses import replace
from functools import partial

import benchkit
from benchkit.ops.group_norm import SkipGroupNorm
from benchkit_triton import copies, group_norm, launch


class Skipless(SkipGroupNorm):
    name, inputs, outputs = "Skipless", ("X", "gamma", "beta"), ("Y",)


def widened(call):
    plan = group_norm.plan(call)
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
def benchkit_ops():
    return [Skipless()]


@benchkit.hookimpl
def benchkit_kernels():
    wide = replace(group_norm.fused("SkipGroupNorm"), name="wide", default=False)
    return [
        group_norm.fused("Skipless"),
        replace(wide, prepare=partial(launch.prepare, widened)),
        *(benchkit.Kernel("Add", "triton", f"copied-{s[0]}", partial(copied, s)) for s in copies.SHAPES),
    ]
