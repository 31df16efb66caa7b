import shutil

import pytest

from kit import SCRIPTED, add_case, spec

CASE = spec(add_case(shape=[50_000]))


def places(results):
    return {tuple(record.config.values()): record.tuning.place for record in results.records}


def test_the_fastest_right_candidate_wins_and_is_used(scripted, tmp_path):
    options = {"kernels": ["tunable"], "storage": tmp_path}
    records = {record.config["COST"]: record for record in scripted.tune(CASE, **options).records}
    assert records.keys() == {8, 0, 2, 6, 4, 3} and records[0].status == "wrong"
    assert records[2].tuning.place == "winner" and records[2].speedup.value == pytest.approx(4, rel=0.01)
    (tuned,), (plain,) = (scripted.run(CASE, tuned=flag, **options).records for flag in (True, False))
    assert (tuned.config, tuned.choice, plain.config) == ({"COST": 2}, "tuned", {"COST": 8})
    for other in (spec(add_case(shape=[9]), add_case("more", [10])), CASE):
        elsewhere = scripted.run(other, tuned=True, backends=["scripted:gpu"], **options).records[0]
        assert elsewhere.config == {"COST": 8} and "no winner" in elsewhere.notes[0]


def test_a_search_with_a_fixed_tunable_does_not_replace_the_free_winner(scripted, tmp_path):
    for fixed in ({}, {"COST": 6}):
        scripted.tune(CASE, kernels=["tunable"], storage=tmp_path, tunables=fixed)
    assert scripted.run(CASE, kernels=["tunable"], storage=tmp_path, tuned=True).records[0].config == {"COST": 2}


def test_a_tie_is_called_a_tie_and_the_default_stays(scripted, tmp_path):
    assert places(scripted.tune(CASE, kernels=["indifferent"], storage=tmp_path)) == {
        (1,): "winner", (2,): "tied", (3,): "tied",
    }  # fmt: skip


def test_the_spec_s_space_replaces_the_kernel_s(scripted, tmp_path):
    results = scripted.tune(
        CASE | {"tunableSpace": {"COST": [5, 7], "OTHER": [1]}}, kernels="tunable", storage=tmp_path
    )
    assert places(results) == {(8,): "finalist", (5,): "winner", (7,): "finalist"}


def test_a_large_space_is_searched_within_its_budget(scripted, tmp_path):
    found = places(scripted.tune(CASE, kernels=["bowl"], storage=tmp_path))
    assert len(found) == 48 and found[6, 2, 4] == "winner"


def test_the_command_shows_the_gain_and_knows_a_stale_winner(cli):
    shutil.copy(SCRIPTED, cli.folder / "mine.py")
    words = [cli.write("s.json", CASE), "--plugin", "mine.py", "--backend", "scripted", "--max-time", 0.01, "--kernel"]
    tuned = cli("tune", *words, "tunable")
    assert tuned.code == 0 and "COST=2" in tuned.out and "4.00× (" in tuned.out and "6 of 6" in tuned.out
    assert cli("tune", *words, "hopeless").code == 1
    cli.write("mine.py", SCRIPTED.read_text() + "\n# edited\n")
    (record,) = cli.results("run", *words, "tunable", "--tuned").records
    assert record.config == {"COST": 8} and "stale" in record.notes[0]
    cli.write(".benchmarks/benchkit/tuning/winners.json", {"format": 2})
    cli("run", *words, "tunable", "--tuned").refused("winners.json", "format 2")
