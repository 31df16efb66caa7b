"""Run after `pip install .`: the backend is found by its entry point."""

import benchkit

test_spec = benchkit.tests("spec.json", backends=["opencl"])
test_edge_cases = benchkit.conformance(backends=["opencl"])


def test_a_run_has_a_device_time_and_a_roof():
    """The tests above skip when there is no OpenCL driver. This one fails."""
    tensor = {"dtype": "float32", "shape": [1 << 22]}
    spec = {"op": "Add", "cases": [{"name": "large", "inputs": {"A": tensor, "B": tensor}}]}
    (record,) = benchkit.run(spec, backends=["opencl"], max_time=0.1).records
    assert (record.status, record.clock) == ("ok", "device")
    assert record.roof_fraction is not None
