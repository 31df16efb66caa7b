"""Judges solutions to a KernelBench-style problem: python judge.py problem.py solution.py ...

The problem has Model, get_init_inputs and get_inputs; each solution has ModelNew.
"""

import contextlib
import runpy
import sys
import tempfile
from pathlib import Path

import benchkit

# benchkit wants a plain function. One seed gives the model and its solutions the same weights.
ADAPTER = """
import functools, runpy, torch

init = runpy.run_path({problem!r})["get_init_inputs"]
Model = runpy.run_path({file!r})[{name!r}]

@functools.cache
def model(device, wide):
    torch.manual_seed(0)
    return Model(*init()).to(device, torch.float64 if wide else None).eval().requires_grad_(False)

def forward(*inputs):
    return model(inputs[0].device, any(x.dtype == torch.float64 for x in inputs))(*inputs)
"""


def tensor_like(example):
    """The same shape and distribution, but not the same values, so that the probe can draw new ones."""
    written = {"dtype": str(example.dtype).removeprefix("torch."), "shape": list(example.shape)}
    low, high = example.min().item(), example.max().item()
    if not example.is_floating_point():
        return written | {"dist": "integers", "low": int(low), "high": int(high) + 1}
    if low >= 0:
        return written | {"dist": "uniform", "offset": (low + high) / 2, "scale": (high - low) / 2}
    return written | {"offset": example.mean().item(), "scale": example.std().item()}


def judge(problem, solutions):
    """The problem's own record, then one for each solution."""
    inputs = {f"x{n}": tensor_like(x) for n, x in enumerate(runpy.run_path(str(problem))["get_inputs"]())}
    models = [(problem, "Model"), *((solution, "ModelNew") for solution in solutions)]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number, (file, name) in enumerate(models):
            Path(f"model{number}.py").write_text(
                ADAPTER.format(problem=str(problem), file=str(file), name=name), "utf-8"
            )
        kernels = [f"model{number}.py:forward" for number in range(len(models))]
        spec = {"cases": [{"name": problem.stem, "op": problem.stem, "inputs": inputs}]}
        options = {"reference": kernels[0], "baseline": f"torch/{kernels[0]}"}
        return benchkit.run(spec, backends=["torch"], kernels=kernels, **options).records


if __name__ == "__main__":
    problem, *solutions = (Path(word).resolve() for word in sys.argv[1:])
    _, *records = judge(problem, solutions)
    for solution, record in zip(solutions, records, strict=True):
        gain = record.speedup and f"{record.speedup.value:.2f}x ({record.speedup.low:.2f} to {record.speedup.high:.2f})"
        print(f"{solution.name}: {record.status}, {record.reason or gain}")
    sys.exit(any(record.status != "ok" for record in records))
