"""The worked examples are those of the consistency paper's Appendix A."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import friedmanchisquare

from retune.stats.ranks import interval_ranks, kendall_w, pairwise_thc, thc_score


@pytest.mark.parametrize(
    ("intervals", "ranks"),
    [
        ([(200, 300), (250, 350), (400, 600), (110, 220), (30, 70)], [3, 2.5, 1, 3.5, 5]),
        ([(200, 300), (250, 350), (180, 260)], [2, 2, 2]),
        ([(0.1, 0.1 + 0.2), (0.3, 0.4)], [1.5, 1.5]),  # ends that touch overlap, whichever way they were rounded
        ([(0.1, 0.3), (0.1 + 0.2, 0.4)], [1.5, 1.5]),
        ([(0, 10), (8, 9), (1, 2)], [2, 1.5, 2]),  # nested: the last reaches up to the first, past the second
        ([(5, 5), (5, 5)], [1.5, 1.5]),
    ],
)
def test_ranks(intervals, ranks):
    assert interval_ranks(*zip(*intervals, strict=True)).tolist() == ranks


@pytest.mark.parametrize(
    ("ranks", "score"),
    [
        ([[1, 1, 2, 1, 3], [2, 3, 2, 3, 2], [3, 2, 2, 2, 1]], 2.5 / 3),
        ([[1, 2, 1, 2, 1], [2, 1, 2, 1, 2], [3, 3, 3, 3, 3]], 1 / 3),
        ([[1, 1, 1, 3], [2, 2, 2, 2], [3, 3, 3, 1], [4, 4, 4, 4]], 1 / 3),
        ([[1, 1, 1, 1], [2.5, 2, 3, 2], [2.5, 3, 2, 3]], 1 / 3),
    ],
)
def test_thc(ranks, score):
    assert thc_score(np.transpose(ranks)) == pytest.approx(score)


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 4)), min_size=2, max_size=7), st.randoms())
def test_ranks_do_not_depend_on_the_order_of_the_values(intervals, random):
    low, width = np.transpose(intervals)
    order = random.sample(range(len(low)), len(low))
    assert interval_ranks(low[order], (low + width)[order]).tolist() == interval_ranks(low, low + width)[order].tolist()


def test_pairwise_thc_by_hand():
    assert pairwise_thc(np.array([[1, 2], [1, 2], [2, 1]])) == pytest.approx(
        2 / 3
    )  # two of the three pairs are reversed


def test_kendalls_w_is_friedmans_statistic_scaled():
    scores = np.random.default_rng(0).integers(4, size=(9, 5)).astype(float)  # with ties
    assert kendall_w(scores) == pytest.approx(friedmanchisquare(*scores.T).statistic / (9 * 4))
    assert np.isnan(kendall_w(np.ones((3, 3))))
