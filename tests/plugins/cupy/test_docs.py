import re

from kit import ROOT, add_case, assert_all_ok, spec


def test_the_documented_kernel_passes(cli, device):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "cuda.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    plugin, cases = cli.write("mine.py", example), cli.write("add.json", spec(add_case(shape=(1000,))))
    backend = f"cupy:{device.info.id}"
    assert_all_ok(cli.results("check", cases, "--plugin", plugin, "--backend", backend, "--kernel", "mine"))
