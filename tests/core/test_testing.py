import os
import subprocess
import sys

from kit import SCRIPTED, add_case, spec

TESTS = f"""
import benchkit

test_kernels = benchkit.tests(
    "s.json", backends=["scripted:gpu", "scripted:absent"], kernels=["usual", "hopeless"], plugins=[{str(SCRIPTED)!r}]
)
"""


def test_a_spec_becomes_tests_whose_times_pytest_benchmark_keeps(cli):
    cli.write("suite/s.json", spec(add_case("fits", [50_000]), add_case("huge", [2**21])))
    cli.write("suite/test_mine.py", TESTS)

    def pytest(*words, cost="2"):
        command = [sys.executable, "-m", "pytest", "--benchmark-max-time=0.01", "--benchmark-autosave", *words]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(command, cwd=cli.folder, env=environment | {"SCRIPTED_COST": cost}, capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()

    _, first = pytest()
    assert "1 failed, 1 passed, 3 skipped" in first and "wrong: wrote nothing" in first
    assert "benchmark 'fits on Scripted GPU'" in first and " 240." in first.replace(" 239.", " 240.")
    gate = ["-k", "usual", "--benchmark-compare=0001", "--benchmark-compare-fail=median:10%"]
    assert pytest(*gate)[0] == 0
    code, slower = pytest(*gate, cost="4")
    assert code and "Performance has regressed" in slower
    compared = cli("compare", "1", "3", "--max-slowdown", "10%")
    assert compared.code == 1 and "1 slower" in compared.out and "hopeless" in compared.out
