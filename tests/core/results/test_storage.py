import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchkit import BadInput, Results, read
from benchkit.results import storage
from kit import timed, untimed


def save(folder, *records, name="run"):
    return storage.save(Results(list(records), commit={"id": "abc"}), folder, name)


def test_saves_at_once_take_a_number_each_and_go_past_9999(tmp_path):
    first = save(tmp_path, timed())
    first.rename(first.with_name("9997_old.json"))
    with ThreadPoolExecutor(6) as pool:
        paths = list(pool.map(lambda _: save(tmp_path, timed()), range(6)))
    assert sorted(map(storage.number, paths)) == list(range(9998, 10004))
    assert [run.name[:5] for run in storage.read_all(tmp_path, pytest.fail)][2:4] == ["9999_", "10000"]
    assert storage.find("10001", tmp_path).name == "10001_run.json" and storage.find("old", tmp_path).stem == "9997_old"


def test_an_empty_run_is_not_saved(tmp_path):
    assert save(tmp_path) is None and save(tmp_path, untimed(status="unsupported")) is None
    assert not list(tmp_path.iterdir())


def test_damaged_and_foreign_files_are_skipped_and_newer_ones_refused(tmp_path):
    good = save(tmp_path, timed())
    document, warnings = json.loads(good.read_text()), []
    bad = [
        "{",
        "[]",
        '{"benchmarks": []}',
        json.dumps(document | {"benchmarks": [7]}),
        good.read_text().replace("0.001", "0"),
    ]
    for number, text in enumerate(bad, 2):
        good.with_name(f"000{number}_bad.json").write_text(text)
    assert [run.name for run in storage.read_all(tmp_path, warnings.append)] == ["0001_run"]
    assert [f"000{number}_bad.json" in text for number, text in enumerate(warnings, 2)] == [True] * 5
    good.write_text(json.dumps(document | {"benchkit": {"format": 2}}))
    with pytest.raises(BadInput, match="format 2"):
        read(good)


def test_the_stock_tool_reads_the_history_and_keeps_devices_apart(tmp_path):
    for device in ("Card", "Other"):
        save(tmp_path / ".benchmarks", timed(device=device), untimed("d"))
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "--csv", "table", "--histogram", "chart"]
    table = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "'c on Card': 1 tests" in table and "'c on Other': 1 tests" in table
    assert len(list(tmp_path.glob("chart*.svg"))) == 2 and (tmp_path / "table.csv").read_text().count("[b/k") == 2
