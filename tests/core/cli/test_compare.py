import csv
import io
import json

from benchkit import Results
from kit import SCRIPTED, add_case, spec, timed, untimed

HOSTILE = "=cmd|'x' <img src=x> **b** @all #12\n| row"


def written(cli, **runs):
    for name, records in runs.items():
        Results(records).write(cli.folder / name)


def test_saved_runs_through_the_gate_and_into_history(cli):
    words = ["run", cli.write("s.json", spec(add_case(shape=[50_000]))), "--plugin", SCRIPTED, "--backend", "scripted"]
    for name, env in {"base": {}, "drift": {"SCRIPTED_DRIFT": "1.4"}, "slow": {"SCRIPTED_COST": "4"}}.items():
        assert f"_{name}.json" in cli(*words, "--max-time", 0.01, "--save", name, env=env).err
    assert cli("compare", "1", "drift", "--max-slowdown", "10%").code == 0
    gate = cli("compare", "0001", "0003", "--max-slowdown", "10%")
    assert gate.code == 1 and "2.00×" in gate.out and "1 slower" in gate.out
    assert cli("compare", "0001", "0003").code == cli("compare", "1", "3", "--max-slowdown", "150%").code == 0
    assert "0003_slow" in cli("history").out
    cli("compare", "1", "4").refused("4: no such file")
    cli("compare", "1", "2", "--max-slowdown", "10").refused("percentage")
    cli(*words, "--save", "../up").refused("--save")
    cli(*words, "--max-slowdown", "5%").refused("--against")


def test_exit_statuses(cli):
    written(cli, old=[timed()], noisy=[timed(spread=0.3)], broke=[untimed()], other=[timed("d")])
    written(cli, elsewhere=[timed(seconds=4e-3, device="Other")])
    assert "1 inconclusive" in cli("compare", "old", "noisy").out
    assert [cli("compare", "old", "noisy", *more).code for more in ([], ["--fail-inconclusive"])] == [0, 1]
    assert cli("compare", "old", "broke").code == 1
    cli("compare", "old", "other").refused("nothing in common", "vanished", code=3)
    cli("compare", "old", "elsewhere", "--max-slowdown", "10%").refused("nothing in common", code=3)
    Results([timed()], complete=False).write(cli.folder / "cut")
    cli("compare", "old", "cut", "--max-slowdown", "10%").refused("interrupted", code=3)
    matrix = cli("compare", "old", "elsewhere")
    assert (
        matrix.code == 0 and "2: b/k on Other" in matrix.out and "c 1.00 ms 1.00 100% 4.00 ms 0.250 25%" in matrix.text
    )


def test_users_text_stays_text_in_every_format(cli):
    written(cli, old=[timed(HOSTILE)], new=[timed(HOSTILE, 2e-3)])
    markdown, table, document = (cli("compare", "old", "new", "--format", f).out for f in ("markdown", "csv", "json"))
    (line,) = (line for line in markdown.splitlines() if "cmd" in line)
    assert line.replace(r"\|", "").count("|") == 7 and not any(mark in line for mark in ("<", "**b", "@all", "#12"))
    (row,) = csv.DictReader(io.StringIO(table))
    assert row["case"].startswith("'=cmd") and (row["verdict"], float(row["ratio"])) == ("slower", 2)
    assert json.loads(document)["rows"][0]["case"] == HOSTILE


def test_run_prints_every_format(cli):
    words = ["run", cli.write("s.json", spec(add_case())), "--backend", "numpy", "--max-time", 0.01, "--format"]
    (row,) = csv.DictReader(io.StringIO(cli(*words, "csv").out))
    assert float(row["bandwidth_per_second"]) * float(row["median"]) > 49_000
    assert "| add | ok |" in cli(*words, "markdown").out and json.loads(cli(*words, "json").out)["benchmarks"]
