import numpy as np
import pandas as pd
import pytest
from helpers.studies import table_of
from hypothesis import given
from hypothesis import strategies as st
from rliable import library, metrics
from scipy.stats import trim_mean

from retune.files import PARAMS
from retune.games import ATARI_100K
from retune.results import load
from retune.stats import aggregates, attention, bootstrap, fidelity, returns
from retune.sweeps.plan import plan

SCORES = np.random.default_rng(0).lognormal(-0.5, 0.7, size=(26, 5))


def test_our_bootstrap_agrees_with_rliable():
    names = "iqm", "mean", "median", "optimality_gap"
    np.random.seed(0)  # noqa: NPY002 (rliable draws from the global generator)
    points, ends = library.get_interval_estimates(
        {"": SCORES.T}, lambda x: np.array([getattr(metrics, f"aggregate_{name}")(x) for name in names]), reps=5000
    )
    theirs = np.vstack([points[""], ends[""]])
    ours = np.stack([bootstrap.estimates(SCORES, metric, 5000) for metric in bootstrap.METRICS], 1)
    np.testing.assert_allclose(ours[0], theirs[0])
    assert (np.abs(ours[1:] - theirs[1:]) < 0.05 * (theirs[2] - theirs[1])).all()  # they draw differently


def test_many_means_at_once_agree_with_one_at_a_time():
    ragged = np.where(np.arange(5) < np.array([5, 3, 1])[:, None], SCORES[:3], np.nan)
    np.testing.assert_allclose(
        bootstrap.mean_estimates(ragged), bootstrap.estimates(ragged[:, None], "Mean"), rtol=0.01
    )


def test_one_seed_has_no_interval_and_a_gap_does_not_spread():
    assert np.isnan(bootstrap.estimates(SCORES[:, :1])[1:]).all()
    assert np.isfinite(bootstrap.estimates(np.where(SCORES.max() == SCORES, np.nan, SCORES))).all()


def test_aggregates_by_hand():
    table = table_of(
        {"Pong": [14.6, -20.7], "Boxing": [6.1, 0.1], "Freeway": [59.2, 0]}, noise=0
    )  # 1, 0.5 and 2 of human
    first = aggregates(table, draws=10).query("value == '1'").set_index("metric")["estimate"]
    # The IQM drops 3 of the 15 scores at each end, which leaves two of 0.5, five of 1 and two of 2.
    assert first.to_dict() == pytest.approx({"IQM": 10 / 9, "Mean": 3.5 / 3, "Median": 1, "Optimality gap": 0.5 / 3})


def test_values_are_aggregated_over_the_same_games():
    result = aggregates(table_of({"a": [0, 1], "b": [0, 1]}).query("not (game == 'b' and value == '2')"), draws=10)
    assert set(result["games"]) == {1}
    assert "leaves out b" in result.attrs["notes"][-1]


def test_measures_of_attention_maps():
    one, other, even = np.eye(40)[0], np.eye(40)[1], np.full(40, 1 / 40)
    assert attention.entropy(np.array([one, even])) == pytest.approx([0, 1])
    assert [attention.overlap(one, second) for second in (one, other, even)] == pytest.approx([1, 0, 1 / 40])
    table = attention.redundancy(np.array([[one, one, 0 * one], [even, 0 * one, 0 * one]]), np.array([2, 1]))
    assert table.loc[1].dropna().to_dict() == pytest.approx({"used": 1, "entropy": 0.5, "overlap 2": 1})
    assert table.loc[3].dropna().to_dict() == {"used": 0}


def test_what_and_where():
    keys, queries = np.random.default_rng(0).normal(size=(40, 320)), np.zeros((2, 320))
    queries[0, :256] = queries[1, 256:] = 1
    assert attention.what_share(queries, keys, 256).tolist() == [[1] * 40, [0] * 40]


def test_the_heads_papers_statistics_by_hand():
    scores = {("TDA (4H)", 0): [1, 2, 3], ("TDA (4H)", 1): [4, 6, 8], ("DTDA (4H)", 0): [11, 12, 13]}
    rows = [(agent, "Breakout", seed, "trained", score) for (agent, seed), games in scores.items() for score in games]
    tda, dtda = returns.summarise(pd.DataFrame(rows, columns=["agent", "game", "seed", "player", "score"])).itertuples()
    assert (tda.median, tda.better_mean, tda.better_std, tda.seed_low, tda.seed_high, tda.paper_median) == (
        3.5,
        6,
        2,
        2,
        6,
        417,
    )
    assert np.isnan(dtda.seed_low)
    # F = 128 / (36 / 7) on 1 and 7 degrees of freedom. H = 5.4 for ranks 1 to 6 against 7 to 9.
    assert (tda.anova_p, tda.kruskal_p) == pytest.approx((0.001585, 0.02014), rel=1e-2)


def test_percentiles_by_hand():
    def runs(scores, **more):
        return load(
            pd.DataFrame({"agent": "der", "regime": "100k", "game": "Alien", "step": 10_000, "score": scores} | more)
        )

    published = runs(np.arange(100) * 10, is_default=True)
    ranked = fidelity.percentiles(runs([300, 100]), published)
    assert sorted(ranked["percentile"]) == pytest.approx([10.5, 30.5])


@pytest.mark.parametrize(
    ("shift", "spread", "least", "most"), [(0, 1, 0, 0.05), (-0.75, 1, 0.9, 1), (0.75, 1, 0.9, 1), (0, 2, 0.95, 1)]
)
def test_the_bar_passes_the_same_agent_and_fails_a_worse_better_or_noisier_one(shift, spread, least, most):
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(shift, spread, (300, 52, 1)), rng.normal(size=(300, 52, 100))
    failed = [not fidelity.Spread.of(study).meets_bar for study in 100 * (theirs < ours).mean(-1)]
    assert least <= np.mean(failed) <= most


def test_the_fidelity_list_has_both_agents_in_every_game_with_its_place_as_the_seed(tmp_path):
    configs = plan(PARAMS / "fidelity.yaml", tmp_path).configs
    assert [(c.seed, c.game, c.agent) for c in configs] == [
        (place, game, agent) for place, game in enumerate(sorted(ATARI_100K)) for agent in ("der", "drq_eps")
    ]
    assert {(c.steps, *sorted(c.changes.keys() - {"agent", "game", "seed", "regime"})) for c in configs} == {
        (10_000, "eval_episodes", "iterations")
    }


@given(st.integers(1, 7), st.integers(2, 40), st.integers(0, 99))
def test_each_metric_of_a_resample_equals_that_of_its_scores_written_out(games, seeds, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, seeds, games)
    scores = [rng.integers(-3, 4, count) / 2 for count in counts]  # with ties
    picks = [rng.integers(count, size=count) for count in counts]
    times = np.concatenate([np.bincount(pick, minlength=len(pick)) for pick in picks]).astype(np.uint16)
    drawn = [own[pick] for own, pick in zip(scores, picks, strict=True)]
    pooled, means = np.concatenate(drawn), [own.mean() for own in drawn]
    expected = trim_mean(pooled, 0.25), np.mean(means), np.median(means), 1 - np.minimum(pooled, 1).mean()
    ours = [
        metric(np.concatenate(scores)[None], times[:, None], counts).item() for metric in bootstrap.METRICS.values()
    ]
    assert ours == pytest.approx(expected, abs=1e-12)
