"""Cases, their plans, and their machine code, for the Triton tests and benchmark."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import benchkit
from benchkit.ops.examples import example
from benchkit_triton import elementwise, group_norm, rows
from kit import load, spec, tensor


def case(op, shape, dtype="float16", *, strides=None, outputs=(), config=None, **more):
    """A list in `more` is an input's shape, a dict has fields for an input, and anything else is an attribute."""
    given = {name: more.pop(name) for name in list(more) if isinstance(more[name], list | dict)}
    written = example(op, shape, dtype, **more) | {"outputs": {name: {} for name in outputs}}
    for name, value in given.items():
        fields = value if isinstance(value, dict) else {"shape": value}
        written["inputs"].setdefault(name, tensor(dtype, shape)).update(fields)
    for name, steps in (strides or {}).items():
        written["inputs"][name]["strides"] = steps
    return written | ({"config": config} if config else {})


def numbered(*cases):
    return spec(*(written | {"name": f"{i}-{written['name']}"} for i, written in enumerate(cases)))


def planned(written):
    """The plan that a GPU would be given, under the case's `config`, and the layouts."""
    (c,) = load(spec({key: value for key, value in written.items() if key != "config"}))
    family = next(family for family in (elementwise, rows, group_norm) if c.op in family.OPS)
    config = {name: values[0] for name, values in family.fused(c.op).tunables.items()} | written.get("config", {})
    layouts = {**c.inputs, **c.outputs}
    return family.plan(benchkit.Call(c.op, c.inputs, c.outputs, c.attrs, config, None, layouts)), layouts


def inspect(plans, target):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("machine_code.py"), target],
        input=pickle.dumps(plans),
        env={**os.environ, "TRITON_INTERPRET": "0"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)
