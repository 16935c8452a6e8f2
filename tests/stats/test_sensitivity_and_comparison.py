import itertools

import numpy as np
import pandas as pd
import pytest
from helpers.studies import store
from rliable import metrics

from retune.errors import DataError
from retune.results import load, select
from retune.stats import compare, sensitivity
from retune.stats.compare import improvement
from retune.tables.formats import write_table


def test_adkins_et_als_figures(published_dir, need):
    path = published_dir.parent / "reference" / "adkins" / "data_expected_over_seeds.csv"
    need(path.exists(), "Adkins et al.'s grid in ../reference, beside RETUNE_PUBLISHED_DIR")
    found = sensitivity(load(path, columns={"score": "percentile_normalized_return"}), normalise="none").set_index(
        "agent"
    )
    found = found.loc[["lambda_ac", "symlog_obs", "advn_norm_ema"], ["per_setting", "sensitivity", "dimensionality"]]
    expected = [[1.265131, 0.102538, 1], [1.263006, 0.108867, 2], [1.316243, 0.256525, 3]]
    np.testing.assert_allclose(found.to_numpy(float), expected, atol=1e-4, rtol=0)


def test_shared_random_configurations_load_export_and_have_a_held_out_figure(tmp_path):
    configurations = [(0.13, "a b=c", 8, 2), (0.72, "it's", 5, 5), (0.31, "z", 1, 9)]
    rows = [
        (env, lr, word, seed, score + seed)
        for lr, word, *scores in configurations
        for env, score in zip("xy", scores, strict=True)
        for seed in (-1, 0, 1)
    ]
    write_table(
        load(pd.DataFrame(rows, columns=["env", "lr", "word", "seed", "return"]).assign(seed=lambda r: r["seed"] + 1)),
        tmp_path / "t.csv",
    )
    row = sensitivity(load(tmp_path / "t.csv"), normalise="none").iloc[0]
    assert row[["per_setting", "shared", "sensitivity", "held_out_sensitivity"]].tolist() == [8.5, 5, 3.5, 3.5]
    assert pd.isna(row["dimensionality"])  # any other configuration differs in both, whichever of them matters


def test_means_alone_in_either_direction():
    means = pd.DataFrame({"env": list("aabb"), "lr": [1, 2, 1, 2], "score": [9, 1, 2, 7]})
    higher, lower = (sensitivity(load(means, lower_is_better=flag), normalise="none").iloc[0] for flag in (False, True))
    assert higher[["per_setting", "shared", "sensitivity", "best"]].tolist() == [8, 5.5, 2.5, "lr=1"]
    assert lower[["per_setting", "shared", "sensitivity", "best"]].tolist() == [1.5, 4, 2.5, "lr=2"]
    assert np.isnan(higher["held_out_sensitivity"])


def test_luck_inflates_sensitivity_and_not_its_held_out_figure():
    runs = pd.DataFrame(itertools.product(range(12), range(4), range(4), range(3)), columns=["env", "a", "b", "seed"])
    row = sensitivity(load(runs.assign(score=np.random.default_rng(0).normal(size=len(runs)))), normalise="none").iloc[
        0
    ]
    assert row["held_out_low"] < 0 < row["held_out_high"] < row["sensitivity"]


def curves(agent, games, steps, level, seeds=3):
    rows = itertools.product([agent], games, range(seeds), steps)
    return pd.DataFrame(rows, columns=["agent", "env", "seed", "step"]).assign(
        score=lambda r: level * r["step"] + r["seed"]
    )


def test_the_estimates_are_rliables():
    scores = dict(zip("ab", np.random.default_rng(0).normal(0.5, 0.5, (2, 5, 4)).round(1), strict=True))
    rows = [(agent, game, seed, score) for agent, own in scores.items() for (seed, game), score in np.ndenumerate(own)]
    found = compare(load(pd.DataFrame(rows, columns=["agent", "env", "seed", "score"])), normalise="none")
    best, other = sorted(scores, key=lambda agent: -metrics.aggregate_iqm(scores[agent]))
    functions = (
        metrics.aggregate_iqm,
        metrics.aggregate_mean,
        metrics.aggregate_median,
        metrics.aggregate_optimality_gap,
    )
    expected = [function(scores[agent]) for agent in (best, other) for function in functions]
    assert found["estimate"].tolist() == pytest.approx(
        [*expected, metrics.probability_of_improvement(scores[best], scores[other])]
    )


@pytest.mark.parametrize(("gap", "least", "most"), [(0, 0, 16), (1, 180, 200)])  # of 200; 16 is 2.5% and chance
def test_the_probability_of_improvement_seldom_finds_a_false_win_and_mostly_a_true_one(gap, least, most):
    rng = np.random.default_rng(0)
    wins = sum(improvement(rng.normal(gap, 1, (10, 5)), rng.normal(0, 1, (10, 5)), 500)[1] > 0.5 for _ in range(200))
    assert least <= wins <= most


def test_agents_meet_in_the_games_that_all_have_and_at_equal_steps():
    found = compare(
        load(curves("long", "abc", [100, 200, 400], 1), curves("short", "ab", [99, 198], 1.5)), normalise="none"
    )
    means = found.query("metric == 'Mean'").set_index("agent")
    assert means[["estimate", "games"]].to_dict("index") == {
        "short": {"estimate": 298, "games": 2},
        "long": {"estimate": 201, "games": 2},
    }
    assert all(
        words in " ".join(found.attrs["notes"]) for words in ("not every agent has: c", "Cut to equal steps: long")
    )
    with pytest.raises(DataError, match="no score at about the same step"):
        compare(load(curves("long", "a", [400], 1), curves("short", "a", [100], 1)))


def test_lower_is_better_turns_the_ranking():
    found = compare(
        load(curves("big", "ab", [1], 50), curves("small", "ab", [1], 5), lower_is_better=True), normalise="none"
    )
    assert found.iloc[0][["agent", "estimate"]].tolist() == ["small", 6]
    assert found.query("over != ''")[["agent", "estimate"]].to_numpy().tolist() == [["small", 1]]


def test_a_default_that_every_sweep_lists_counts_once(tmp_path):
    for change, seed in itertools.product([{}, {"batch_size": 4}, {"discount": 0.5}], range(2)):
        store(tmp_path, [9.0 * bool(change) + seed], seed=seed, **change)
    row = compare(load(tmp_path), normalise="none").iloc[1]
    assert row[["agent", "metric", "estimate", "runs"]].tolist() == ["der", "Mean", 0.5, 2]


def test_the_published_baseline_pools_every_repeat_and_stays_apart_from_own_runs(published, tmp_path):
    store(tmp_path, [0.0] * 10)
    found = compare(select(load(tmp_path, "published"), agent="der"), normalise="none").query("metric == 'Mean'")
    theirs = published.query("agent == 'der' and regime == '100k' and game == 'Pong' and is_default and iteration == 9")
    assert found[["agent", "runs", "estimate"]].to_numpy().tolist() == [
        ["der", 1, 0],
        ["der (published)", 105, pytest.approx(theirs["score"].mean())],
    ]
