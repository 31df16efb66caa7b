"""The GPU's path through `bind`, up to the launch itself, with a stand-in for Triton's driver."""

import os
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

import benchkit
from benchkit_triton import group_norm
from benchkit_triton.launch import Plan, Step, bind

pytestmark = [
    pytest.mark.skipif(not find_spec("triton"), reason="needs the triton extra"),
    pytest.mark.skipif(os.environ.get("TRITON_INTERPRET", "0") != "0", reason="needs Triton's compiler"),
]


@pytest.mark.parametrize(("name", "code"), [("sm_80", "cubin"), ("gfx942", "amdgcn")])
def test_binding_compiles_the_very_code_that_is_tested_ahead_of_time(norm_call, monkeypatch, name, code):
    import torch

    from benchkit_triton.ahead import TARGETS, compile_plan

    active = SimpleNamespace(
        get_current_device=lambda: name, get_current_stream=lambda _: 0, get_current_target=lambda: TARGETS[name]
    )
    monkeypatch.setattr("triton.runtime.jit.driver", SimpleNamespace(active=active))
    call = norm_call((1, 64, 64, 512), bias=False)
    plan = group_norm.plan(call)
    tensors = {key: torch.empty(t.shape, dtype=getattr(torch, t.dtype)) for key, t in call.layouts.items()}
    bind(plan, tensors, SimpleNamespace(where="cpu", warp_size=TARGETS[name].warp_size))
    for step, ahead in zip(plan.steps, compile_plan(plan, call.layouts, name), strict=True):
        (bound,) = step.function.device_caches[name][0].values()
        assert bound.asm[code] == ahead.asm[code]


def test_a_grid_that_is_too_large_is_declined():
    with pytest.raises(benchkit.Unsupported, match="more than one grid"):
        bind(Plan((Step("copy.copy", 1 << 24, {}, {}),), 256), {}, SimpleNamespace(where="cpu", warp_size=32))
