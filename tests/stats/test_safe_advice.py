"""Studies on which advice can be confidently wrong, and its bounds by simulation, from the table to the verdict."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from retune.cli import app
from retune.errors import DataError
from retune.results import load, scale_for, select
from retune.results.table import COLUMNS
from retune.stats import advise, budget, compare, recommend, sensitivity
from retune.stats.advice import verdict_of
from retune.stats.compare import improvement
from retune.stats.gains import gains
from retune.tables.analyses import budget_report, sensitivity_report


def study(returns, *, default=None, seeds=5, noise=5.0, seed=0, names=("lr", "batch")):
    """returns: {environment: {a value, or a tuple of values: its mean return}}"""
    rng, rows = np.random.default_rng(seed), []
    for (env, means), run in itertools.product(returns.items(), range(seeds)):
        for values, mean in means.items():
            parameters = dict(zip(names, np.atleast_1d(values).tolist(), strict=False))
            rows.append({"env": env, **parameters, "seed": run, "return": mean + noise * rng.normal()})
    return load(pd.DataFrame(rows), default=default)


def everywhere(means):
    return dict.fromkeys("abcd", means)


def verdicts(table, **options):
    return advise(table, **options).set_index("hyperparameter")["verdict"].to_dict()


def test_a_default_that_is_best_is_kept_though_its_value_is_worse_over_the_grid():
    means = {(1, 1): 1000, (1, 2): 100, (1, 3): 100, (2, 1): 600, (2, 2): 600, (2, 3): 600}
    configurations, found = recommend(study(everywhere(means), default={"lr": 1, "batch": 1}))
    assert set(found["verdict"]) == {"keep"}
    assert set(configurations["everywhere"]) == {"default"}


def test_two_changes_that_only_work_together_are_both_made():
    means = {(1, 1): 500, (1, 2): 400, (2, 1): 400, (2, 2): 1000}
    configurations, found = recommend(study(everywhere(means), default={"lr": 1, "batch": 1}))
    assert (set(found["verdict"]), set(found["everywhere"])) == ({"change"}, {"batch=2, lr=2"})
    assert found["gain_once"].tolist() == pytest.approx([0.6, 0.6], abs=0.01)
    assert configurations["gain"].tolist() == pytest.approx([0.5] * 4, abs=0.01)


def test_of_two_changes_that_each_suffice_one_is_made():
    means = {(1, 1): 500, (1, 2): 990, (2, 1): 1000, (2, 2): 1000}
    found = advise(study(everywhere(means), default={"lr": 1, "batch": 1}, noise=1))
    assert found.set_index("hyperparameter")["verdict"].to_dict() == {"lr": "change", "batch": "keep"}
    assert set(found["everywhere"]) == {"lr=2"}


def test_environments_that_want_opposite_corners_of_a_grid_are_told_to_retune():
    same, crossed = (
        {(x, y): 1000 if (x == y) == flag else 200 for x in (1, 2) for y in (1, 2)} for flag in (True, False)
    )
    table = study({"a": same, "b": same, "c": crossed, "d": crossed}, default={"lr": 1, "batch": 1})
    configurations, found = recommend(table)
    assert "retune" in set(found["verdict"])
    assert configurations["return_own"].fillna(configurations["return_everywhere"]).min() > 990


def test_a_value_that_diverges_in_some_environments_is_never_the_one_to_change_to(tmp_path):
    good, bad = {1: 600, 2: 900}, {1: 600, 2: np.nan}
    table = study({"a": good, "b": good, "c": bad, "d": bad}, default={"lr": 1})
    row = advise(table).iloc[0]
    assert (row["verdict"], row["best"], sorted(row["retune_in"].split("; "))) == ("retune", "1", ["2 in a", "2 in b"])
    table.to_csv(tmp_path / "table.csv", index=False)  # which has no row for those runs
    configurations, found = recommend(load(tmp_path / "table.csv"))
    assert (found["verdict"].item(), set(configurations["everywhere"])) == ("unknown", {"default"})


@settings(max_examples=8)
@given(st.sampled_from([1000, 1010, 1300]), st.sampled_from([-50_000, 0]), st.integers(0, 99))
def test_a_terrible_value_changes_no_score_and_no_gain_among_the_others(second, terrible, seed):
    table = study(everywhere({1: 1000, 2: second, 3: terrible}), default={"lr": 1}, seed=seed)
    others = table[table["value"] != "3"]
    assert scale_for(table) == scale_for(others)
    assert advise(table)["gain_once"].item() == pytest.approx(advise(others)["gain_once"].item())
    assert verdicts(table) == verdicts(others) == {"lr": "change" if second == 1300 else "keep"}


def test_a_thousandth_of_the_return_is_not_worth_having():
    solved = study({"a": {1: 499.5, 2: 499.6}, "b": {1: 499.6, 2: 499.5}}, default={"lr": 1}, noise=0.01)
    assert verdicts(solved) == {"lr": "keep"}
    assert verdicts(solved, normalise="range") == {"lr": "retune"}
    unsolved = dict.fromkeys("abc", {1: -200, 2: -199.8}) | dict.fromkeys("de", {1: 500, 2: 250})  # noqa: RUF024
    table = study(unsolved, default={"lr": 1}, noise=0.01)
    assert advise(table).iloc[0][["verdict", "best"]].tolist() == ["keep", "1"]
    assert compare(table.assign(agent=table["value"], hyperparameter="none", value="default"))["agent"][0] == "1"


def test_where_curves_show_it_zero_is_where_learning_began():
    rows = itertools.product([1, 2], range(3), range(10))
    runs = pd.DataFrame(rows, columns=["lr", "seed", "step"])
    runs["return"] = 5000 + runs["step"] / 9 * 500 * runs["lr"]
    assert scale_for(load(runs)).ends == {"all": (5000, 6000)}


def test_every_command_gives_a_run_the_same_score(tmp_path):
    runs = pd.DataFrame(
        itertools.product(["x", "y"], "ab", ["1 (default)", "2"], range(5)), columns=["agent", "env", "lr", "seed"]
    )
    runs["return"] = np.where(runs["agent"] == "x", 250, 500) * np.where(runs["lr"] == "2", 2, 1)
    runs.to_csv(file := tmp_path / "runs.csv", index=False)

    def run(*words):
        done = CliRunner().invoke(app, [*words, str(file), "--format", "csv"], catch_exceptions=False)
        (tmp_path / "out.csv").write_text(done.stdout)
        return pd.read_csv(tmp_path / "out.csv").query("agent == 'x'").iloc[0]

    for only in ([], ["--agent", "x"]):
        assert (run("compare", *only)["estimate"], run("advise", *only)["iqm_default"]) == (0.25, 0.25)
        assert run("sensitivity", *only)["shared"] == 0.5


def test_with_no_default_a_clear_winner_is_used_and_each_environment_is_named_in_every_format(tmp_path):
    best = {"Hopper": 1, "Walker": 2, "Cheetah": 3}
    returns = {
        env: {(lr, batch): 400 + 300 * (lr == own) + batch for lr in (1, 2, 3) for batch in (32, 256)}
        for env, own in best.items()
    }
    study(returns).to_csv(file := tmp_path / "runs.csv", index=False)
    found = advise(load(file)).set_index("hyperparameter")
    assert found.loc["batch", ["verdict", "best", "edge"]].tolist() == ["use", "256", "highest"]
    assert all(f"{own} in {env}" in found.loc["lr", "advice"] for env, own in best.items())
    gaining = [f"{own} in {env}" for env, own in best.items() if str(own) != found.loc["lr", "best"]]
    for form in ("table", "csv", "markdown", "latex"):
        done = CliRunner().invoke(
            app, ["advise", str(file), "--format", form, "--out", str(tmp_path)], catch_exceptions=False
        )
        assert all(words in " ".join(done.stdout.split()) for words in gaining)
    assert all(words in (tmp_path / "advice.tex").read_text() for words in gaining)
    assert pd.read_csv(tmp_path / "advice.csv")["gain_retune"].tolist() == pytest.approx(found["gain_retune"].tolist())
    told = CliRunner().invoke(app, ["advise", str(file), "--default", "lr=1,batch=32.0"], catch_exceptions=False)
    assert "Change it once, from 32 to 256" in told.stdout


@pytest.mark.parametrize(("default", "message"), [({"lr": 7}, "no run has lr=7"), ({"lr_": 1}, "Did you mean lr")])
def test_a_default_that_was_not_run_is_refused(default, message):
    with pytest.raises(DataError, match=message):
        study(everywhere({1: 0, 2: 0}), default=default)


def test_the_length_of_a_run_gets_no_advice_and_is_never_pooled():
    means = {(lr, steps): steps * (1 + ((lr == 1) == (steps == 100))) for lr in (1, 2) for steps in (100, 900)}
    found = advise(study(everywhere(means), names=("lr", "n_timesteps"), noise=1))
    assert found[["n_timesteps", "hyperparameter", "best"]].to_numpy().tolist() == [
        ["100", "lr", "1"],
        ["900", "lr", "2"],
    ]


def test_sensitivity_says_why_a_dimensionality_of_zero_goes_with_retuning():
    table = study({"a": {1: 1000, 2: 920}, "b": {1: 920, 2: 1000}}, noise=1)
    assert (sensitivity(table)["dimensionality"].item(), verdicts(table)) == (0, {"lr": "retune"})
    assert "`advise` says to retune" in sensitivity_report(sensitivity(table)).answers[0]


def test_a_tuned_agent_is_scored_on_seeds_that_did_not_choose_it():
    """Each of three values is best on one seed only, so whichever two seeds choose, the third gives it 100."""
    rows = [(env, lr, seed, 400 if lr == seed else 100) for env in "ab" for lr in range(3) for seed in range(3)]
    table = load(pd.DataFrame(rows, columns=["env", "lr", "seed", "return"]), default={"lr": 0})
    means = compare(table, tuned=True, normalise="none").query("metric == 'Mean'").set_index("agent")["estimate"]
    assert means.to_dict() == pytest.approx({"all": 200, "tuned": 100})


def test_two_runs_give_no_interval():
    table = study(everywhere({1: 0, 2: 1}), seeds=2, noise=0)
    assert compare(table)[["low", "high"]].isna().all(axis=None)


@settings(max_examples=25)
@given(st.integers(0, 9999), st.integers(2, 5), st.floats(0, 0.3, allow_subnormal=False))  # agents flush those
def test_the_advised_configuration_was_run_and_is_never_clearly_worse_than_the_default(seed, seeds, holes):
    rng, corners = np.random.default_rng(seed), list(itertools.product([1, 2, 3], [1, 2]))
    returns = {
        env: {corner: rng.uniform(100, 1000) for corner in corners if corner == (1, 1) or rng.random() > holes / 3}
        for env in "abc"
    }
    table = study(returns, default={"lr": 1, "batch": 1}, seeds=seeds, seed=seed)
    (advised,) = set(recommend(table).configurations["everywhere"])
    changes = dict(pair.split("=") for pair in advised.split(", ") if pair != "default")
    corner = tuple(int(changes.get(name, 1)) for name in ("lr", "batch"))
    assert all(corner in own for own in returns.values())
    assert np.mean([(own[corner] - own[1, 1]) / max(own.values()) for own in returns.values()]) > -0.01


# The bounds. Each shape makes scores [settings, values, seeds] in which no value is better than another.


def shared_luck(correlation):
    def make(rng, shape):
        together = np.sqrt(correlation) * rng.normal(size=shape[1:])
        return 1000 + 100 * (together + np.sqrt(1 - correlation) * rng.normal(size=shape))

    return make


def unequal(rng, shape):
    """The default has 10 seeds, and the others fewer, with four times the deviation."""
    scores = rng.normal(size=(*shape[:2], 10))
    scores[:, 1:] *= 4
    scores[:, 1:, shape[2] :] = np.nan
    return 1000 + 30 * scores


NULLS = {
    "independent": shared_luck(0),
    "luck 0.2": shared_luck(0.2),
    "luck 0.8": shared_luck(0.8),
    "unequal": unequal,
    "succeed or fail": lambda rng, shape: 1000.0 * (rng.random(shape) < 0.6),
    "paired": lambda rng, shape: 1000 + 200 * rng.normal(size=(shape[0], 1, shape[2])) + 30 * rng.normal(size=shape),
}
SIZES = [(2, 2), (2, 4), (4, 3), (8, 5), (26, 4)]  # settings and values


def as_table(scores, **more):
    """The results table as a user might build it, with the first value as the default."""
    game, value, seed = np.nonzero(~np.isnan(scores))
    columns = dict(
        zip(
            COLUMNS, ["a", "r", "lr", value.astype(str), np.char.add("env", game.astype(str)), seed, 0, 1], strict=False
        )
    )
    marks = {"score": scores[game, value, seed], "score_kind": "training", "is_default": value == 0, "diverged": False}
    return pd.DataFrame(columns | marks | more)


def verdict(scores):
    """On the kit's own scale, without the rest of what `advise` works out."""
    table = as_table(scores)
    normalised = np.full(scores.shape, np.nan)
    normalised[~np.isnan(scores)] = scale_for(table)(table)["score"]
    found = gains(normalised, np.zeros(len(scores), int))
    return verdict_of(found, 0.02, runs=(~np.isnan(scores)).sum((0, 2)).min())


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize("shape", NULLS)
def test_at_most_7_percent_of_calls_to_change_or_retune_are_false(shape, seeds):
    rng = np.random.default_rng([list(NULLS).index(shape), seeds])
    studies = [NULLS[shape](rng, (*size, seeds)) for size in SIZES for _ in range(60)]
    found = [verdict_of(gains(scores / 1000, np.zeros(len(scores), int)), 1e-9, runs=99) for scores in studies]
    assert np.isin(found, ["change", "retune"]).mean() <= 0.07
    found = [verdict(scores) for scores in studies[:180]]
    assert np.isin(found, ["change", "retune"]).mean() <= 0.07


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize("shape", [*NULLS, "fails in 30%"])
def test_at_most_7_percent_keep_a_default_that_loses_five_times_the_smallest_gain(shape, seeds):
    rng, found = np.random.default_rng([len(shape), seeds]), []
    for size in SIZES[:3] * 50:
        if shape in NULLS:
            scores = NULLS[shape](rng, (*size, seeds))
            scores[:, 1] += 120
        else:
            scores = np.full((*size, seeds), 1000.0)
            scores[:, 0] *= rng.random((size[0], seeds)) < 0.7
        found.append(verdict(scores))
    assert found.count("keep") <= 0.07 * len(found)


@pytest.mark.parametrize("settings", [1, 2, 6])
def test_five_paired_seeds_find_three_deviations_of_the_difference(settings):
    rng, found = np.random.default_rng(settings), []
    for _ in range(100):
        scores = 1000 + 100 * rng.normal(size=(settings, 1, 5)) + np.zeros((settings, 2, 5))
        scores[:, 1] += 60 + 20 * rng.normal(size=(settings, 5))
        found.append(verdict(scores))
    assert found.count("change") >= 90


def test_pairing_survives_a_missing_run_and_is_the_same_through_advise():
    rng = np.random.default_rng(0)
    scores = 1000 + 200 * rng.normal(size=(4, 1, 5)) + 10 * rng.normal(size=(4, 2, 5)) + [[0], [60]]
    scores[0, 1, 2] = scores[2, 0, 0] = np.nan
    assert advise(as_table(scores))["verdict"].item() == verdict(scores) == "change"


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_an_inert_grid_seldom_gets_a_call(seeds):
    rng, found = np.random.default_rng(seeds), []
    for _ in range(300):
        scores = NULLS["luck 0.2"](rng, (4, 27, seeds)).reshape(4, 9, 3, seeds) / 1000
        found.append(verdict_of(gains(scores, np.zeros(4, int)), 1e-9, runs=99))
    assert np.isin(found, ["change", "retune"]).mean() <= 0.07


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("shape", NULLS)
def test_at_most_7_percent_of_comparisons_of_equal_agents_find_a_winner(shape, seeds):
    rng, found = np.random.default_rng([list(NULLS).index(shape), seeds]), []
    for games in (1, 2, 4, 10) * 50:
        _, low, high = improvement(*NULLS[shape](rng, (games, 2, seeds)).swapaxes(0, 1), draws=200)
        found.append(low > 0.5 or high < 0.5)
    assert np.mean(found) <= 0.07


@pytest.mark.slow
def test_a_budget_is_seldom_spent_on_noise():
    rng, plans = np.random.default_rng(0), []
    for _ in range(100):
        sweeps = [as_table(NULLS["luck 0.2"](rng, (4, 4, 5)), hyperparameter=name) for name in "xyz"]
        plans.append(budget(pd.concat(sweeps, ignore_index=True), 100))
    assert np.mean([len(plan) > 0 for plan in plans]) <= 0.07
    assert "On nothing" in str(budget_report(next(plan for plan in plans if plan.empty)))


def test_a_budgets_gain_has_an_interval():
    plan = budget(select(study(everywhere({1: 500, 2: 1000}), default={"lr": 1})), 100).iloc[0]
    assert 0.48 < plan["gain_low"] < 0.5 < plan["gain_high"] < 0.52
