import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchkit import BadInput
from benchkit.report.failures import failures_table
from benchkit.report.page import visible
from benchkit.results.failures import Failure, by_cause, of_table
from kit import ZOO, norm_case, spec

TABLE = """Some page
| run 7 | link | ||
|---|---|
| a | KeyError: no kernel for aten.foo.default in 'x' | ||
| b | KeyError: no kernel for aten.bar.out in 'yz' |
c | ValueError: no kernel for aten.foo.default in 'x'
| d | wrong: wrong values: 5 of 1,024 elements of Y are off, worst at [0, 3]: got nan, wanted 1e-3 |
| e | wrong: wrong values: 17 of 64 elements of output are off, worst at [9]: got -0.5, wanted 2.25 |
| f | KeyError: no kernel for my_op in 'x' |
Home | Sign in"""


def test_messages_that_differ_in_names_and_numbers_share_a_cause():
    failures, ignored = of_table(TABLE, "t")
    assert ["".join(failure.name for failure in own) for _, own in by_cause(failures)] == ["abf", "de", "c"]
    assert ignored == 2
    with pytest.raises(BadInput, match="neither"):
        of_table("just words", "t")


@given(st.text("a|\\*_<&#;@ :/\n[]1", min_size=1).filter(str.strip))
def test_any_name_survives_the_table(name):
    (failure,), _ = of_table(failures_table([Failure(name + " [k]", "a | b\\")]), "t")
    assert failure == Failure(visible(name + " [k]").strip(), "a | b\\")


def test_known_failures_pass_new_ones_fail_and_mended_ones_are_reported(cli):
    words = ["check", cli.write("s.json", spec(norm_case("a|b"))), "--backend", "numpy", "--plugin", ZOO, "--kernel"]
    cli.results(*words, "one_nan", code=1)
    assert "1 failure, 1 cause" in cli("failures", "results.json", "-o", "known.md").out
    known = ["--known-failures", "known.md"]
    assert [cli(*words, name, *known).code for name in ("one_nan", "writes_zeros")] == [0, 1]
    cli.write("known.md", (cli.folder / "known.md").read_text().replace("one\\_nan", "right"))
    assert "now passes: a|b [numpy/right]" in cli(*words, "right", *known).text
