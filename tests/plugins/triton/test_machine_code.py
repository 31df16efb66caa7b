"""What Triton's compiler makes of each variant. None of this needs a GPU."""

import json
import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import benchkit
from benchkit_triton import copies, group_norm

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs the triton extra")

UNALIGNED = {"odd-columns", "odd-whole"}


@pytest.fixture(scope="module")
def plans(norm_call):
    """Each kernel, layout, dtype, kind of skip and tunable value, and the geometries with the most registers."""
    calls = {
        "nhwc": norm_call((1, 144, 112, 640)),
        "nhwc-no-sum": norm_call((2, 64, 64, 320), want_sum=False, WORKGROUP_SIZE=512, THREADS=4096),
        "nchw": norm_call((2, 320, 64, 64), last=0, dtype="float32", skip="channel", WORKGROUP_SIZE=128, VECTORS=1),
        "wide": norm_call(
            (2, 2048, 2048, 512), dtype="bfloat16", skip="none", bias=False, want_sum=False, THREADS=524288, HELD=0
        ),
        "odd-columns": norm_call((2, 129, 129, 33), 3, weights="float16", silu=0),
        "whole-nhwc": norm_call((1, 32, 32, 512)),
        "whole-nchw": norm_call((2, 256, 32, 32), last=0, dtype="float32", skip="channel", WORKGROUP_SIZE=128),
        "odd-whole": norm_call((2, 31, 33, 9), 3, dtype="bfloat16", skip="none", bias=False, want_sum=False),
    }
    found = {name: (group_norm.plan(call), call.layouts) for name, call in calls.items()}
    layouts = dict.fromkeys(["src", "dst"], benchkit.Layout("uint32", (1_000_004,), (1,)))
    call = benchkit.Call("Copy", {}, {}, {}, {}, None, layouts)
    return found | {f"copy-{shape}": (copies.plan(*shape, call), layouts) for shape in copies.SHAPES}


@pytest.fixture(scope="module", params=["sm_80", "sm_90", "gfx942"])
def compiled(request, plans):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("machine_code.py"), request.param],
        input=pickle.dumps(plans),
        env={**os.environ, "TRITON_INTERPRET": "0"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return [(name, step) for name, steps in json.loads(done.stdout).items() for step in steps]


def test_every_kernel_compiles_with_no_register_spills(compiled):
    assert {step["name"] for _, step in compiled} == {"whole", "measure", "merge_parts", "apply", "copy"}
    assert [(name, step) for name, step in compiled if step["spilled"]] == []


def test_shared_memory_fits_any_card(compiled):
    assert max(step["shared"] for _, step in compiled) <= 48 << 10


def test_aligned_tensors_move_128_bits_at_a_time(compiled):
    for name, step in compiled:
        if name not in UNALIGNED and step["name"] != "merge_parts":
            assert step["wide_loads"], (name, step)
            assert step["wide_stores"] or step["name"] == "measure", (name, step)


def test_the_wide_loads_are_of_the_tensors_and_not_only_of_the_weights(compiled):
    """`measure` has no weights, and here it loads two vectors each of X and skip, besides one of bias."""
    (step,) = (step for name, step in compiled if (name, step["name"]) == ("nhwc", "measure"))
    assert step["wide_loads"] >= 4
    assert step["wide_stores"] >= 2
