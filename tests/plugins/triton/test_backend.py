import re
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

import benchkit
from benchkit_triton.backend import TritonBackend
from kit import ROOT, add_case, by, norm_case, spec

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="needs the triton extra")


def test_registering_imports_neither_torch_nor_triton():
    code = (
        "import sys, benchkit_torch as a, benchkit_triton as b;"
        "[(p.benchkit_backends(), p.benchkit_kernels()) for p in (a, b)];"
        "print({'torch', 'triton'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(benchkit.Unavailable, match=r'pip install "\.\[triton\]"'):
        TritonBackend().devices()


@needs_triton
def test_gpus_come_before_the_interpreter_and_never_interpret(monkeypatch):
    card = SimpleNamespace(name="NVIDIA H100", total_memory=80 << 30, L2_cache_size=50 << 20)
    for name, value in {"is_available": True, "device_count": 2, "get_device_properties": card}.items():
        monkeypatch.setattr(f"torch.cuda.{name}", lambda *_, value=value: value)
    assert [(i.id, i.kind, i.lock, i.environment["TRITON_INTERPRET"]) for i in TritonBackend().devices()] == [
        ("0", "gpu", "gpu:nvidia h100:0", "0"),
        ("1", "gpu", "gpu:nvidia h100:1", "0"),
        ("interpreter", "emulator", "cpu", "1"),
    ]


@needs_triton
def test_with_no_gpu_the_interpreter_is_named_but_not_chosen(cli):
    cases = cli.write("cases.json", spec(norm_case()))
    cli("run", cases, "--backend", "triton", env={"CUDA_VISIBLE_DEVICES": ""}).refused("triton:interpreter", code=3)


@needs_triton
def test_doctor_interprets_and_compiles(cli):
    outcome = cli("doctor", "--backend", "triton:interpreter")
    assert outcome.code == 0
    assert "interprets a float16 kernel; compiles it for sm_80" in outcome.text


@needs_triton
def test_the_kernel_in_the_docs_passes_and_is_spared_the_interpreters_bfloat16(cli):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "triton.md").read_text("utf-8"), re.DOTALL)[1]
    cases = cli.write("add.json", spec(add_case(shape=(1500,)), add_case("brain", dtype="bfloat16")))
    words = "--backend", "triton:interpreter", "--plugin", cli.write("mine.py", example), "--kernel", "mine"
    records = by("case", cli.results("check", cases, *words))
    assert (records["add"].status, records["brain"].status) == ("ok", "unsupported")
    assert "computes bfloat16 wrongly" in records["brain"].reason
