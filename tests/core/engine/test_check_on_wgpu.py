import benchkit
from kit import FIXTURES, add_case, spec

KINDS = {
    "writes_nothing": "wrote nothing", "stops_early": "stopped early", "replays": "replays", "accumulates": "",
    "skips_when_done": "skips work", "alters_input": "altered an input", "writes_past_end": "wrote out of bounds",
    "reads_past_end": "wrote NaN", "loses_precision": "loses precision", "one_percent_high": "values are 1% too large",
}  # fmt: skip


def test_each_wrong_shader_is_named():
    options = {"plugins": [FIXTURES / "wgsl_zoo.py"], "kernels": [*KINDS, "right"], "max_time": 0.01}
    *wrong, right = benchkit.run(spec(add_case(shape=[1000])), **options).records
    assert right.status == "ok" and right.median
    assert {r.kernel: (r.status, r.reason[: len(KINDS[r.kernel])]) for r in wrong} == {
        name: ("wrong", kind) for name, kind in KINDS.items()
    }
