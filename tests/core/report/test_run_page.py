from benchkit.report.run import labeller
from kit import timed


def on(card, trial):
    record = timed(trial=trial)
    record.device.id = card
    return record


def test_two_cards_of_one_model_are_told_apart_where_they_met():
    met, apart = [on("0", "a"), on("1", "a")], [on("0", "a"), on("1", "b")]
    assert list(map(labeller(met), met)) == ["b/k on Card (0)", "b/k on Card (1)"]
    assert list(map(labeller(apart), apart)) == ["b/k", "b/k"]
