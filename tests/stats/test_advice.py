import itertools

import numpy as np
import pandas as pd
import pytest
from helpers.studies import table_of
from hypothesis import given, settings
from hypothesis import strategies as st

from retune.results import final_scores, load, select
from retune.results.normalise import scale_for
from retune.stats import advise, budget, thc, tuning_loss
from retune.stats.advice import seeds_needed, verdict_of
from retune.stats.arrays import as_array
from retune.stats.few_games import telling_games
from retune.stats.gains import gains

STUDIES = 100
SHAPES = list(itertools.product([2, 3, 5, 10], [2, 6, 26]))  # seeds and settings


def with_default(table, value="1"):
    return table.assign(is_default=table["value"] == value)


def simulate(means, seeds, key, studies=STUDIES):
    """Noise has a deviation of 1, and the first value is the default."""
    rng = np.random.default_rng(key)
    return [
        gains(means[..., None] + rng.normal(size=(*means.shape, seeds)), np.zeros(len(means), int))
        for _ in range(studies)
    ]


def own_best(settings, gap, values=3):
    return gap * np.eye(values)[np.arange(settings) % values]


@pytest.mark.parametrize(("seeds", "settings"), SHAPES)
def test_equal_values_or_a_shared_ranking_are_seldom_told_to_retune(seeds, settings):
    verdicts = [
        verdict_of(found, 1e-9, runs=99)
        for gap in (0, 0.5, 2)
        for found in simulate(np.tile(gap * np.arange(4), (settings, 1)), seeds, [seeds, settings, int(2 * gap)])
    ]
    assert verdicts.count("retune") <= 0.05 * len(verdicts)
    assert verdicts[:STUDIES].count("retune") <= 0.05 * STUDIES


@pytest.mark.parametrize("settings", [2, 3, 6, 26])
def test_five_seeds_find_a_gain_of_three_deviations(settings):
    verdicts = [verdict_of(found, 0.02, runs=99) for found in simulate(own_best(settings, 3), 5, settings, 200)]
    assert verdicts.count("retune") >= 0.9 * len(verdicts)


@pytest.mark.parametrize(("seeds", "settings"), SHAPES)
@pytest.mark.slow
def test_intervals_cover_a_known_gain(seeds, settings):
    """The gaps are so wide that the right values are always chosen, and the gains can be read off the means."""
    covered = []
    for means in (
        np.zeros((settings, 3)),
        own_best(settings, 8) + np.array([0, 3, 0]),
        np.tile([0, 8, 0], (settings, 1)),
    ):
        once, retune = means.mean(0).max() - means[:, 0].mean(), means.max(1).mean() - means.mean(0).max()
        covered += [
            (f.once.low <= once <= f.once.high, f.retune.low <= retune <= f.retune.high)
            for f in simulate(means, seeds, [seeds, settings], 300)  # 100 would measure it only to within 5 points
        ]
    assert np.mean(covered, 0).min() >= 0.9


def test_intervals_cover_what_choosing_on_so_few_seeds_really_gains():
    means, rng = own_best(6, 1), np.random.default_rng(0)
    chosen_on = means + rng.normal(size=(20_000, 6, 3)) / np.sqrt(4)  # the mean of the four seeds that choose
    own = np.take_along_axis(means[None], chosen_on.argmax(2)[..., None], 2).mean()
    truth = own - means.mean(0)[chosen_on.mean(1).argmax(1)].mean()
    assert np.mean([found.retune.low <= truth <= found.retune.high for found in simulate(means, 5, 1, 300)]) >= 0.9


def test_luck_is_not_counted_as_gain():
    """Choosing and scoring on the same five seeds would show a gain of about half a deviation."""
    assert (
        abs(np.mean([found.retune.estimate for found in simulate(np.zeros((26, 5)), 5, 0)])) < 0.04
    )  # three standard errors


def test_the_seeds_that_are_asked_for_mostly_settle_it():
    means = own_best(4, 0.8)
    undecided = [found for found in simulate(means, 10, 0) if verdict_of(found, 0.2, runs=99) == "unknown"]
    asked = [count for found in undecided if (count := seeds_needed(found, 10, 0.2))]
    assert asked
    assert max(asked) <= 3 * min(asked)
    again = [verdict_of(found, 0.2, runs=99) for found in simulate(means, int(np.median(asked)), 1, 30)]
    assert again.count("unknown") < len(again) / 2


def test_the_published_repeats_of_the_default_are_a_real_null(published):
    verdicts, rng = [], np.random.default_rng(0)
    finals = final_scores(published[published["is_default"]])
    for _, runs in scale_for(finals)(finals).groupby(["agent", "regime"]):
        repeats = as_array(runs, ["game", "hyperparameter"])[0]
        verdicts += [
            verdict_of(gains(repeats[:, rng.permutation(20)[:4]], np.zeros(26, int)), 0.02, runs=99) for _ in range(50)
        ]
    assert verdicts.count("retune") <= 0.05 * len(verdicts)
    assert verdicts.count("change") <= 0.05 * len(verdicts)


def test_the_published_verdicts_at_40m(published):
    advice = advise(select(published, regime="40M")).set_index(["agent", "hyperparameter"])
    rate = advice.loc["der", "learning_rate"]
    assert (rate["verdict"], rate["best"], round(rate["iqm_once"] - rate["iqm_default"], 1)) == ("change", "1e-05", 0.8)
    assert advice.loc[("drq_eps", "update_horizon"), "verdict"] == "retune"
    assert advice.loc[("der", "exploration_epsilon"), "verdict"] in ("keep", "unknown")


def test_each_verdict_by_hand():
    def row(means, **options):
        return advise(with_default(table_of(means, noise=0.01)), normalise="none", **options).iloc[0]

    both = row({"a": [0, 4, 1], "b": [0, 4, 1], "c": [0, 1, 4]})  # the second value scores 3, and each one's best 4
    assert (both["verdict"], both["default"], both["best"], both["retune_in"]) == ("retune", "1", "2", "3 in c")
    assert [both[name] for name in ("gain_once", "gain_retune", "iqm_default", "iqm_retune")] == pytest.approx(
        [3, 1, 0, 4], abs=0.02
    )
    assert row({"a": [0, 4, 1], "b": [0, 4, 1], "c": [0, 1, 4]}, min_gain=2)["verdict"] == "change"
    assert row({"a": [5, 0], "b": [5, 0]})["advice"] == "Keep the default, 1."
    assert row({"a": [0, 5]})["verdict"] == "change"
    noisy = advise(table_of({"a": [0, 0], "b": [0, 0]}, seeds=2)).iloc[0]
    assert (noisy["verdict"], pd.isna(noisy["seeds_needed"])) == ("unknown", True)
    assert f"Retuning could still gain up to {noisy['gain_retune_high']:.2g}" in noisy["advice"]
    assert advise(table_of({"a": [0, 9], "b": [9, 0]}, seeds=1))["verdict"].item() == "unknown"


def test_a_few_settings_that_need_retuning_are_not_trimmed_away():
    table = table_of({"a": [100, 0], "b": [0, 100]} | {f"flat{n}": [50, 50] for n in range(6)})
    assert advise(table, normalise="none")["gain_retune"].item() == pytest.approx(100 / 8, abs=0.5)


@pytest.mark.parametrize("across", ["game", "agent", "regime", "optimiser"])
def test_the_cost_of_thc_is_the_gain_of_retuning(across):
    table = table_of({"a": [0, 10, 20], "b": [20, 10, 0]}, across=across)
    advice = advise(table, across).query("hyperparameter == 'rate'").iloc[0]
    report = thc(table, across, shuffles=0).iloc[0]
    assert (advice["verdict"], advice["gain_retune"], advice["gain_retune_low"]) == (
        "retune",
        report["cost"],
        report["cost_low"],
    )


def test_a_full_grid_has_one_verdict_for_each_hyperparameter():
    runs = pd.DataFrame(
        itertools.product("ab", [1, 2], [0.9, 0.99], ["64 (default)", "256"], range(4)),
        columns=["env", "lr", "gamma", "batch", "seed"],
    )
    noise = np.random.default_rng(0).normal(0, 0.2, len(runs))
    runs["return"] = 50 * ((runs["env"] == "a") == (runs["lr"] == 1)) + 20 * (runs["batch"] == "256") + noise
    advice = advise(load(runs.drop(index=[3, 17])))
    assert advice[["hyperparameter", "verdict"]].to_numpy().tolist() == [
        ["lr", "retune"],
        ["batch", "change"],
        ["gamma", "keep"],
    ]


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0.01, 7.0]))
def test_advice_is_blind_to_row_order_to_the_scale_and_to_the_direction(seed, factor):
    table = with_default(
        table_of(dict(zip("abc", np.random.default_rng(seed).normal(size=(3, 3)) * 2, strict=True)), seed=seed)
    )
    turned = table.assign(score=5 - factor * table["score"], lower_is_better=True).sample(frac=1, random_state=seed)
    found, expected = (advise(one, normalise="range").drop(columns="advice") for one in (turned, table))
    pd.testing.assert_frame_equal(found, expected)
    found, expected = (
        advise(one).drop(columns="advice") for one in (table.assign(score=factor * table["score"]), table)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_the_loss_of_tuning_on_a_few_games_by_hand():
    """The first value scores 2 over all games, and the second 1. One game in three prefers the second."""
    table = with_default(table_of({"a": [3, 0], "b": [3, 0], "c": [0, 3]}, noise=0), "2")
    losses = tuning_loss(table, normalise="none").query("seeds == 1").set_index("games")
    assert losses["loss"].tolist() == pytest.approx([1 / 3, 1 / 3, 0], abs=0.04)  # two games tie in two draws of three
    assert (losses["runs"].tolist(), losses.loc[3, "gain"]) == ([2, 4, 6], 1)
    assert [tuning_loss(table, [game], normalise="none")["loss"].max() for game in "AC"] == [0, 1]


def test_a_budget_goes_first_to_what_gains_most_and_is_kept():
    games = [f"game{n}" for n in range(6)]
    sweeps = [
        with_default(table_of(dict.fromkeys(games, (0, gap)), noise=0.01)).assign(hyperparameter=name)
        for name, gap in (("none_", 0), ("small", 1), ("large", 5))
    ]
    table = pd.concat(sweeps)
    assert budget(table, 100, normalise="none")[["hyperparameter", "runs"]].to_numpy().tolist() == [
        ["large", 2],
        ["small", 2],
    ]
    assert budget(table, 3, normalise="none")["hyperparameter"].tolist() == ["large"]


def test_games_are_recommended_only_where_they_beat_random_ones():
    rng = np.random.default_rng(0)

    def study(telling):
        effects = rng.normal(size=(15, 1, 4, 1))
        quirks = 3 * rng.normal(size=(15, 10, 4, 1))
        if telling:  # the first game is a mirror of the others
            quirks[:, 0] = 10 * (effects[:, 0] + quirks[:, 1:].mean(1))
        return list(effects + quirks + rng.normal(size=(15, 10, 4, 3)))

    assert (
        sum(telling_games(study(False), 1) is not None for _ in range(60)) <= 7
    )  # more has a chance of 1% at a rate of 5%
    assert sum(telling_games(study(True), 1) == [0] for _ in range(20)) >= 18
