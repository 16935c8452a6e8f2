import numpy as np
import pandas as pd
import pytest
from helpers.studies import table_of
from hypothesis import given, settings
from hypothesis import strategies as st

from retune.errors import DataError
from retune.results import final_scores, load, select
from retune.stats import rank_table, thc
from retune.stats.arrays import as_array
from retune.stats.intervals import intervals
from retune.stats.noise import noise_floor, shared_ranking
from retune.stats.ranks import interval_ranks, thc_score
from retune.tables.analyses import above_noise

REVERSED = {"a": [0, 10, 20], "b": [20, 10, 0]}


def only_row(table, *arguments, **options):
    (row,) = thc(table, *arguments, **{"shuffles": 0} | options).itertuples()
    return row


def test_all_39_of_the_authors_values(published, published_dir, need):
    path = published_dir.parent / "reference" / "thc-across-games-40M.csv"
    need(path.exists(), "the authors' THC values in ../reference, beside RETUNE_PUBLISHED_DIR")
    both = pd.read_csv(path).merge(
        thc(select(published, regime="40M"), shuffles=0), on=["regime", "agent", "hyperparameter"]
    )
    assert len(both) == 39
    np.testing.assert_allclose(both["thc_y"], both["thc_x"], atol=1e-6, rtol=0)


@pytest.mark.parametrize("across", ["game", "agent", "regime", "optimiser"])
@pytest.mark.parametrize("interval", [None, "std", "iqm", "t"])
def test_a_reversal_across_any_column(across, interval):
    report = thc(table_of(REVERSED, across=across), across, interval=interval, shuffles=0)
    (row,) = report.itertuples()
    assert (row.thc, row.pairwise_thc, row.kendall_w, row.seeds) == pytest.approx(
        (2 / 3, 2 / 3, 0, 5)
    )  # the middle one stays


def test_the_kinds_of_interval_by_hand():
    scores = np.array([[[1.0, 2.0, 6.0]]])  # mean 3, and squared deviations of 14 in all
    assert intervals(scores, "std")[:, 0] == pytest.approx(3 + np.array([0, -1, 1]) * (14 / 3) ** 0.5)
    assert intervals(scores, "t")[:, 0] == pytest.approx(3 + np.array([0, -1, 1]) * 4.302653 * (14 / 2 / 3) ** 0.5)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(2, 4), st.sampled_from([1e-3, 0.1, 7.3, 1e3]), st.integers(-10_000, 10_000))
def test_thc_is_bounded_and_blind_to_row_order_and_to_each_games_scale(seed, seeds, factor, shift):
    table = table_of(
        dict(zip("abc", np.random.default_rng(seed).normal(size=(3, 4)) * 2, strict=True)), seeds=seeds, seed=seed
    )
    table["score"] = table["score"].round() - 50  # negative, and full of ties
    report = thc(table, shuffles=5)
    assert 0 <= report["thc"].item() <= 1
    pd.testing.assert_frame_equal(thc(table.sample(frac=1, random_state=seed), shuffles=5), report)
    moved = table.assign(score=table["score"].where(table["game"] != "a", table["score"] * factor + shift))
    assert only_row(moved).thc == report["thc"].item()


def test_the_highest_negative_score_ranks_first():
    ranks = rank_table(table_of({"Pong": [-21, -15, -5], "Boxing": [-30, -20, -10]}))
    assert ranks["rank"].tolist() == [3, 2, 1] * 2


@pytest.mark.parametrize(
    ("keep", "reason"),
    [
        ("value == '1'", "only one value"),
        ("game == 'a'", "only one game"),
        ("seed == 0", "only one seed"),
        ("(game == 'a') == (value == '1')", "no two values are shared"),
    ],
)
def test_what_cannot_be_compared_has_a_reason_and_no_number(keep, reason):
    row = only_row(table_of(REVERSED).query(keep))
    assert np.isnan(row.thc)
    assert reason in row.note


def test_a_missing_cell_is_named():
    table = table_of(REVERSED | {"c": [0, 0, 0], "d": [0, 10, 20]}).query("not (game == 'c' and value == '2')")
    row = only_row(table)
    assert (row.settings, row.values, row.note) == (3, 3, "without c: 2 has no run in c")
    agents = table_of(REVERSED, across="agent").query("not (agent == 'b' and (value == '2' or game == 'game0'))")
    row = only_row(agents, "agent")
    assert (row.thc, row.note) == (
        1,
        "without 2: 2 has no run in b; without game0, where a value has fewer than two seeds",
    )


def test_training_and_evaluation_returns_are_not_mixed():
    table = table_of(REVERSED)
    with pytest.raises(DataError, match="mix evaluation and training"):
        thc(table.assign(score_kind=np.where(table["game"] == "a", "training", "evaluation")))
    with pytest.raises(DataError, match="Did you mean agent"):
        thc(table, "agnet")


def test_a_grid_holds_its_other_parameter_fixed():
    tables = [
        table_of(means).assign(width=width)
        for width, means in (("1", REVERSED), ("2", {"a": [0, 10, 20], "b": [0, 10, 20]}))
    ]
    assert thc(pd.concat(tables), shuffles=0).set_index("width")["thc"].to_dict() == pytest.approx({"1": 2 / 3, "2": 0})


def alarm(scores, kind="std"):
    return thc_score(interval_ranks(*intervals(scores, kind, 500)[1:])) > noise_floor(scores, kind)[1] + 1e-9


@pytest.mark.parametrize("gap", [0, 1, 2])
def test_a_shared_ranking_seldom_raises_an_alarm(gap):
    rng = np.random.default_rng(gap)
    studies = (rng.normal(size=(60, 26, 4, 1, 5)) + gap * np.arange(4)[:, None, None]) * rng.lognormal(
        size=(60, 26, 1, 1, 1)
    )
    assert sum(map(alarm, studies)) <= 7  # at a rate of 5%, more than 7 of 60 has a chance of 1%


def test_a_shared_ranking_across_agents_seldom_raises_an_alarm():
    rng = np.random.default_rng(0)
    studies = rng.normal(size=(20, 2, 3, 8, 5)) + 0.5 * np.arange(3)[:, None, None] + rng.normal(size=(20, 1, 1, 8, 1))
    assert sum(alarm(study, "iqm") for study in studies) <= 4  # at a rate of 5%, more than 4 of 20 has a chance of 0.3%


def test_repeats_of_the_published_default_seldom_raise_an_alarm(published):
    alarms = []
    for _, runs in final_scores(published[published["is_default"]]).groupby(["agent", "regime"]):
        repeats = as_array(runs, ["game", "hyperparameter"])[0][:, :, None]
        alarms += [alarm(repeats[:, start : start + 4]) for start in range(0, 20, 4)]
    assert sum(alarms) <= 4  # of 20, as above


@pytest.mark.parametrize("across", ["game", "agent"])
def test_a_reversal_is_caught(across):
    means = {f"s{n}": [0, 3, 6, 9][:: 1 - 2 * (n % 2)] for n in range(10 if across == "game" else 2)}
    assert above_noise(thc(table_of(means, across=across), across)).item()


def test_shuffling_keeps_gaps_and_each_games_mean():
    scores = np.random.default_rng(0).normal(size=(3, 2, 2, 4))
    scores[1, 0, 1, 2:] = np.nan
    shuffled = shared_ranking(scores, np.random.default_rng(1), 2)[1]
    np.testing.assert_array_equal(np.isnan(shuffled), np.isnan(scores))
    np.testing.assert_allclose(np.nanmean(shuffled, (1, 3)), np.nanmean(scores, (1, 3)))


def test_bootstrap_floors_are_cached(monkeypatch):
    table = table_of(REVERSED, across="agent", seed=7)
    first = thc(table, "agent", shuffles=10)
    monkeypatch.setattr("retune.stats.noise.noise_floor", None)
    pd.testing.assert_frame_equal(thc(table, "agent", shuffles=10), first)


def test_cost_by_hand():
    # On a scale of 0 to 100, the second value is the best shared one. It costs b 10, and a nothing.
    table = table_of({"a": [0, 20], "b": [10, 0]}, noise=0)
    row = only_row(table, reference={"a": (0, 100), "B": (0, 100)})
    assert (row.cost, row.cost_low, row.cost_high) == pytest.approx((0.05, 0.05, 0.05))
    assert only_row(table_of({"a": [0, 20], "b": [0, 10]}, noise=0)).cost == 0


def test_the_report_comes_dearest_first():
    same = table_of({"a": [0, 10, 20], "b": [0, 10, 20]}).assign(hyperparameter="calm")
    lonely = same.query("value == '1'").assign(hyperparameter="alone")
    assert thc(load(pd.concat([lonely, same, table_of(REVERSED)])))["hyperparameter"].tolist() == [
        "rate",
        "calm",
        "alone",
    ]
