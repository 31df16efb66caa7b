import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

import benchkit
from benchkit.engine import locks
from kit import add_case, spec, wait_until

STALLING = """
import os, pathlib, re
import benchkit, numpy as np

def prepare(call):
    a, b, c = call.inputs["A"], call.inputs["B"], call.outputs["C"]
    with open("prepared", "a") as log:
        log.write(f"{a.size}:{os.getpid()} ")
    if a.size == 3 and not os.path.exists("stalled"):
        pathlib.Path("stalled").touch()
        re.match("(a+)+$", "a" * 99 + "b")  # never returns, and never lets go of the interpreter
    return lambda: np.add(a, b, out=c)

@benchkit.hookimpl
def benchkit_kernels():
    return [benchkit.Kernel("Add", "numpy", "stalling", prepare)]
"""


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "kill"])
def test_an_ended_run_leaves_nothing_behind_and_can_be_resumed(cli, ending):
    if ending != "kill" and sys.platform == "win32":
        pytest.skip("needs POSIX signals")
    cases = cli.write("s.json", spec(*(add_case(f"c{n}", [n]) for n in (1, 2, 3, 4))))
    words = ["run", cases, "--backend", "numpy", "--plugin", cli.write("k.py", STALLING), "--kernel", "stalling"]
    words += ["--max-time", "0.01"]
    with cli.start(*words, "--json", "first.json") as process:
        wait_until((cli.folder / "stalled").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        folders = [Path(word) for child in children if alive(child) for word in child.cmdline() if "benchkit-" in word]
        process.kill() if ending == "kill" else process.send_signal(getattr(signal, ending))
        out, err = process.communicate()
    assert folders
    wait_until(lambda: not any(map(alive, children)) and not any(folder.exists() for folder in folders))
    if ending != "kill":
        assert process.returncode == 130 and "c2" in out and "--resume" in err and "Traceback" not in err
        assert [record.case for record in benchkit.read(cli.folder / "first.json").records] == ["c1", "c2"]

    resumed = cli.results(*words, "--resume")
    assert [(record.case, len(record.samples) >= 5) for record in resumed.records] == [(f"c{n}", True) for n in "1234"]
    sizes, workers = zip(*(entry.split(":") for entry in (cli.folder / "prepared").read_text().split()), strict=True)
    assert "".join(sizes) == "12334" and len(set(workers)) == 2


def test_a_second_run_waits_for_the_device_and_says_so(cli):
    words = ["run", cli.write("s.json", spec(add_case())), "--backend", "numpy", "--max-time", 0.01]
    with locks.exclusive([benchkit.DeviceInfo("cpu", "any", "cpu")], print):
        process = cli.start(*words)
        assert "waiting for another run" in process.stderr.readline()
        assert cli("check", *words[1:4]).code == 0 and process.poll() is None
    process.communicate()
    assert process.returncode == 0


def test_the_parent_imports_no_plugin(cli):
    cli.write("k.py", "import os\nopen('pids', 'a').write(f'{os.getpid()} ')\n" + STALLING)
    with cli.start("check", cli.write("s.json", spec(add_case())), "--backend", "numpy", "--plugin", "k.py") as process:
        process.communicate()
    pids = (cli.folder / "pids").read_text().split()
    assert process.returncode == 0 and pids and {str(process.pid), str(os.getpid())}.isdisjoint(pids)
