import itertools
import math

import numpy as np
import pytest

from kit import assert_all_ok, norm_case, reference, spec


@pytest.mark.parametrize(("channels_last", "skip"), [(1, None), (1, [2, 6]), (0, None), (0, [2, 6, 1, 1])])
def test_the_reference_agrees_with_the_definition_written_out(channels_last, skip, monkeypatch):
    monkeypatch.setattr("benchkit.spec.tiles.TILE", 4)  # so that groups span many tiles
    shape = (2, 3, 2, 6) if channels_last else (2, 6, 3, 2)
    t, wanted, _ = reference(norm_case("c", shape, 2, skip=skip, channels_last=channels_last, epsilon=0.3))

    def nhwc(array):
        return array if channels_last or array.ndim != 4 else array.transpose(0, 2, 3, 1)

    total = nhwc(t["X"]) + (t["skip"].reshape(2, 1, 1, 6) if skip else nhwc(t["skip"])) + t["bias"]
    assert nhwc(wanted["S"]) == pytest.approx(total)
    for n, h, w, c in itertools.product(*map(range, total.shape)):
        group = total[n, :, :, c // 3 * 3 :][..., :3]
        z = t["gamma"][c] * (total[n, h, w, c] - group.mean()) / math.sqrt(group.var() + 0.3) + t["beta"][c]
        assert nhwc(wanted["Y"])[n, h, w, c] == pytest.approx(z / (1 + math.exp(-z)))


def test_the_bound_follows_the_data_and_the_type():
    def typical(**options):
        return np.median(reference(norm_case(**options))[2]["S"])

    assert typical(scale=0.01) == pytest.approx(typical() / 100, rel=0.1)
    assert typical(dtype="float32") < typical() / 500 < typical(dtype="bfloat16") / 3000


def test_numpy_passes_every_form(session):
    forms = itertools.product(["float16", "bfloat16", "float32"], [0, 1], [None, [3, 12]], [True, False])
    cases = [
        norm_case(f"c{i}", (3, 12, 5, 12), 4, dtype=dtype, channels_last=last, skip=skip, bias=more, want_sum=more)
        for i, (dtype, last, skip, more) in enumerate(forms)
    ]
    hard = [norm_case("mean", dtype="float32", offset=1000), norm_case("flat", scale=0), norm_case("big", scale=400)]
    assert_all_ok(session.check(spec(*cases, *hard), backends=["numpy"]))
