"""The verdicts on claims, by hand and by simulation of studies with five seeds in three games."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import ttest_ind

from retune.stats.verdicts import Estimate, above_zero, all_above_zero, below, contrast

NOISE = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.exponential(size=size) - 1,
    "one seed in five fails": lambda rng, size: ((rng.random(size) > 0.2) - 0.8) / 0.4,
}


def shares(effect, noise, rule, seeds=5, studies=1000):
    """One agent's seeds deviate by 5% to 15% of the score, and the other's by 10%. An effect of 10% matters."""
    rng, found = np.random.default_rng(0), Counter()
    deviations, means = np.array([0.05, 0.1, 0.15, 0.1, 0.1, 0.1]), np.repeat([effect, 0], 3)
    for _ in range(studies):
        samples = means[:, None] + deviations[:, None] * NOISE[noise](rng, (6, seeds))
        found[rule(contrast(list(samples), np.repeat([1 / 3, -1 / 3], 3)), 0.1)] += 1 / studies
    return found


def test_two_samples_give_welchs_interval():
    first, second = [1, 2, 4, 8], [0, 1, 1]
    expected = ttest_ind(first, second, equal_var=False).confidence_interval()
    assert contrast([first, second], [1, -1]) == pytest.approx((3.75 - 2 / 3, *expected))


@pytest.mark.parametrize("seeds", [2, 5])
@pytest.mark.parametrize("noise", NOISE)
def test_a_wrong_verdict_is_rare(noise, seeds):
    assert shares(0, noise, above_zero, seeds)["holds"] < 0.07
    at_the_limit = shares(0.1, noise, below, seeds)
    assert max(at_the_limit["holds"], at_the_limit["does not hold"]) < 0.07
    assert shares(0.1, noise, above_zero, seeds)["does not hold"] < 0.07


@pytest.mark.parametrize("noise", NOISE)
def test_a_clear_case_is_decided(noise):
    assert shares(0.15, noise, above_zero)["holds"] > 0.9
    assert shares(-0.05, noise, above_zero)["does not hold"] > 0.9
    assert shares(-0.05, noise, below)["holds"] > 0.9


def test_one_seed_or_none_decides_nothing():
    for estimate in (contrast([[5.0], [0, 0.1]], [1, -1]), contrast([], [])):
        assert above_zero(estimate, 0.1) == below(estimate, 0.1) == "undecided"
    assert above_zero(Estimate(0.02, 0.01, 0.03), 0.1) == "does not hold"  # real, and too small to matter


@pytest.mark.parametrize("cases", [1, 26])
@pytest.mark.parametrize(
    ("lead", "wrong", "right"), [(0, ("holds", "does not hold"), None), (4, (), "holds"), (-6, (), "does not hold")]
)
def test_a_statement_that_a_value_is_best_is_seldom_misjudged_and_mostly_settled(cases, lead, wrong, right):
    """The first of two values leads by so many seed deviations, in every case."""
    rng, verdicts = np.random.default_rng([cases, abs(lead)]), []
    for _ in range(400):
        leads = lead + rng.normal(size=(cases, 5)) - rng.normal(size=(cases, 5))
        verdicts.append(all_above_zero(leads.mean(1), [np.delete(leads, seed, 1).mean(1) for seed in range(5)]))
    assert sum(verdict in wrong for verdict in verdicts) <= 0.07 * len(verdicts)
    if right:
        assert verdicts.count(right) >= 0.85 * len(verdicts)
