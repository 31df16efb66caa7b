import json
import time

import pytest

import benchkit
from benchkit import Sample
from benchkit.engine import device_test
from benchkit.engine.conform import resolved, suite
from benchkit.engine.fault import Fault
from benchkit.engine.options import Options
from benchkit.ops import BUILT_IN
from benchkit.ops.edge_cases import recipes
from kit import assert_all_ok

FRAGILE = """
import numpy as np
import benchkit

def prepare(call):
    a, b, c = call.inputs["A"], call.inputs["B"], call.outputs["C"]
    def launch():
        np.add(a, b, out=c)
        if call.config["TILE"] == 64 and c.size > 64:
            c.reshape(-1)[64] = 1e4
    return launch

@benchkit.hookimpl
def benchkit_kernels():
    return [benchkit.Kernel("Add", "numpy", "fragile", prepare, tunables={"TILE": [16, 32, 64]})]
"""


@pytest.mark.parametrize("seed", range(5))
def test_every_recipe_and_every_simpler_one_is_a_valid_case(seed):
    cases = suite(Options(seed=seed), list(BUILT_IN))
    assert len({case.digest for case in cases}) > 290
    for recipe in (some for op in BUILT_IN for some in list(recipes(op, seed))[::8]):
        assert all(resolved(simpler.written("c")).outputs for simpler in recipe.simpler())


@pytest.mark.parametrize("backend", ["numpy", "wgpu"])
def test_the_shipped_kernels_conform(session, backend):
    results = session.conform(backends=[backend])
    results.records = [record for record in results.records if "strides" not in str(record.reason) or record.failed]
    assert_all_ok(results)
    assert len(results.records) > 290 and {record.op for record in results.records} == set(BUILT_IN)


def test_a_failure_at_one_tunable_value_is_found_shrunk_and_reproduced(cli):
    plugin = ["--plugin", cli.write("k.py", FRAGILE)]
    run = cli("conform", *plugin, "--backend", "numpy", "--kernel", "fragile")
    assert run.code == 1 and "conform-failures.json" in run.err
    shrunk = json.loads((cli.folder / "conform-failures.json").read_text())["cases"][0]
    case = benchkit.load({"cases": [shrunk]})[0]
    assert 64 < case.outputs["C"].size <= 129 and case.outputs["C"].dtype == "float32"
    assert cli("check", "conform-failures.json", *shrunk["provenance"]["flags"].split()).code == 1


class Pretend:
    """A device on a made-up clock, whose launches take a millisecond."""

    def __init__(self, waits=True, host=1.0, device=1.0):
        self.now, self.busy_until, self.waits, self.units = 0.0, 0.0, waits, (host, device)

    def run(self, n):
        start, self.busy_until = self.now, self.now + n * 1e-3
        self.now = self.busy_until if self.waits else self.now + 1e-5
        return Sample((self.now - start) * self.units[0], (self.now - start) * 0.9 * self.units[1])

    def read(self):
        self.now = max(self.now, self.busy_until) + 1e-4


@pytest.mark.parametrize(("device", "fault"), [
    (Pretend(waits=False), "does not wait"), (Pretend(host=1e3), "host clock"), (Pretend(host=1e-3), "host clock"),
    (Pretend(device=1e3), "device clock"), (Pretend(device=1 / 52), "device clock"), (Pretend(), None),
])  # fmt: skip
def test_the_device_s_wait_and_clocks(monkeypatch, device, fault):
    monkeypatch.setattr(time, "perf_counter", lambda: device.now)
    try:
        found = device_test.examine(device.run, device.read, 1000)
    except Fault as error:
        found = error.reason
    assert found is None if fault is None else fault in found
