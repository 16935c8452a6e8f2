"""Which runs are complete, which columns are parameters, and what an ambiguous file is told."""

import itertools
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from retune.cli import app
from retune.errors import DataError
from retune.figures.curves import learning_curves
from retune.results import final_scores, load, summary
from retune.results.normalise import scale_for
from retune.results.schema import AmbiguousError
from retune.results.table import further_columns
from retune.stats import advise, thc


def study(**more):
    """lr 1 is best in a, and lr 2 in b."""
    runs = pd.DataFrame(itertools.product("ab", [1, 2], range(3)), columns=["env", "lr", "seed"])
    return runs.assign(**{"return": 10 + 80 * ((runs["env"] == "a") == (runs["lr"] == 1)) + runs["seed"]}, **more)


def curves(steps):
    """steps: from a run's number to its steps. The score grows to the run's final one."""
    parts = [
        pd.DataFrame(row.to_dict() | {"step": (own := np.array(steps(at)))}).assign(
            **{"return": row["return"] * own / 1000}
        )
        for at, row in study().iterrows()
    ]
    return pd.concat(parts, ignore_index=True)


def parameters_of(table):
    return {*table["hyperparameter"], *further_columns(table)}


def irregular(at):
    return [*np.sort(np.random.default_rng(at).choice(np.arange(1, 990), 60, replace=False)), 990 + at]


STEPS = {
    "shared": lambda _: range(100, 1001, 100),
    "lagging": lambda at: np.arange(100, 1001, 100) * (100 - at) // 100,
    "irregular": irregular,
}


@pytest.mark.parametrize("kind", STEPS)
@pytest.mark.parametrize("odd", ["short", "long"])
def test_one_short_or_long_run_changes_nothing_for_the_others(kind, odd):
    def steps(at):
        own = list(STEPS[kind](at))
        return own if at != 4 else own[:3] if odd == "short" else [*own, *range(1100, 5001, 100)]

    whole, table = final_scores(load(curves(STEPS[kind]))), load(curves(steps))
    assert len(whole) == 12
    others = "not (game == 'a' and value == '2' and seed == 1)"
    assert final_scores(table).query(others)["score"].tolist() == whole.query(others)["score"].tolist()
    assert len(final_scores(table)) == 11 + (odd == "long")
    assert table["step"].max() < 1100
    assert ("Cut at the step where their peers end: a seed=1 lr=2." in table.attrs["notes"]) == (odd == "long")
    assert ("1 of 12 runs are left out. Stopped early: a seed=1 lr=2." in table.attrs["notes"]) == (odd == "short")


def test_the_trackers_state_decides_and_each_run_is_counted_once_and_named():
    runs = study(Name=[f"r{n}" for n in range(12)], State="Finished", global_step=1000)
    runs.loc[[0, 3, 6], "State"] = ["crashed", "PRUNED", "running"]
    runs.loc[1, "global_step"], runs.loc[9, "return"] = 500, np.nan
    table = load(pd.concat([runs, runs.iloc[[0]].assign(Name="retry", State="finished")], ignore_index=True))
    reasons = [note.removeprefix("1 of 13 runs are left out. ") for note in table.attrs["notes"]]
    assert reasons == ["Crashed: r0.", "Pruned: r3.", "Running: r6.", "No score: r9."]
    assert len(final_scores(table)) == 9


def test_a_value_that_often_fails_is_named_in_the_advice():
    runs = pd.concat(
        [study(status="FINISHED"), study(status="FAILED").query("lr == 2").assign(seed=lambda r: r["seed"] + 3)]
    )
    assert advise(load(runs)).attrs["notes"][-1].names == ["lr=2"]


def test_a_figure_leaves_out_what_thc_does():
    table = load(curves(STEPS["shared"]))
    table = table[~((table["value"] == "2") & (table["seed"] == 0) & (table["iteration"] > 3))]
    assert set(learning_curves(table).numbers.query("value == '2'")["seeds"]) == {2}


def test_a_step_may_repeat_within_a_run():
    table = load(pd.DataFrame({"seed": 0, "step": [1, 2, 2, 3, 4], "return": [1, 2, 4, 5, 6]}))
    assert table["score"].tolist() == [1, 3, 5, 6]


MEASUREMENTS = {
    "fps": np.linspace(200, 300, 12), "Loss/value": np.arange(12) / 7,
    "solved": [0, 1, 1] * 3 + [1, 0, 0], "kl": [0.1, 0.2, 0.3] * 4,
    "normalized_return": np.arange(12) / 12, "folder": [f"logs/{n}" for n in range(12)],
}  # fmt: skip


@settings(max_examples=25)
@given(
    st.sets(st.sampled_from(list(MEASUREMENTS))),
    st.sampled_from(["lr", "train.lr", "zeta", "config.steps"]),
    st.integers(0, 99),
)
def test_a_column_that_differs_between_seeds_is_a_measurement(names, parameter, seed):
    runs = study(**{name: MEASUREMENTS[name] for name in names}).rename(columns={"lr": parameter})
    table = load(runs.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed))
    assert (parameters_of(table), len(table)) == ({parameter.removeprefix("config.")}, 12)


@pytest.mark.parametrize("kind", STEPS)
def test_what_changes_within_a_run_is_a_measurement(kind):
    rows = curves(STEPS[kind]).rename(columns={"lr": "zeta"})
    table = load(rows.assign(epsilon=1 - rows["step"] // 500 / 2, td=np.arange(len(rows)) / 7))
    assert (parameters_of(table), len(final_scores(table))) == ({"zeta"}, 12)


def test_seeds_that_no_two_runs_share_still_leave_the_parameter():
    assert parameters_of(
        load(study(fps=MEASUREMENTS["fps"]).assign(seed=range(100, 112)).rename(columns={"lr": "zeta"}))
    ) == {"zeta"}


def test_a_parameter_that_follows_from_others_does_not_hide_their_grid():
    runs = pd.DataFrame(
        itertools.product("ab", [1, 3], [16, 32], range(2)), columns=["env", "n_envs", "n_steps", "seed"]
    )
    assert parameters_of(load(runs.assign(rollout=runs["n_envs"] * runs["n_steps"], score=range(16)))) == {
        "n_envs",
        "n_steps",
    }


def test_a_marked_default_is_a_number_and_a_last_value_called_average_is_no_total():
    table = load(study().assign(lr=lambda r: r["lr"].map({1: "1e2 (default)", 2: "256"})))
    assert set(zip(table["value"], table["is_default"], strict=True)) == {("100", True), ("256", False)}
    assert load(pd.DataFrame({"pooling": ["max", "average"], "env": "a", "return": [1, 2]}))["value"].tolist() == [
        "max",
        "average",
    ]


def test_only_atari_is_scaled_by_human_play_and_the_summary_says_so():
    def games(*names):
        return load(study().assign(env=lambda r: r["env"].map(dict(zip("ab", names, strict=True)))))

    assert "best configuration" in scale_for(games("MinAtar/Asterix-v1", "Breakout-MinAtar")).note
    said = " ".join(summary(games("Asterix", "Breakout")).split())
    assert all(
        words in said for words in ("Atari 2600 (Wang et al. 2016, as Dopamine", "MinAtar", "`normalise` to best")
    )


def test_files_that_each_hold_one_value_or_one_agent_are_joined(tmp_path):
    for lr, runs in study().groupby("lr"):
        runs.to_csv(tmp_path / f"{lr}.csv", index=False)
    assert thc(load(tmp_path / "1.csv", tmp_path / "2.csv"), shuffles=0)["thc"].tolist() == [1]
    for name in ("ppo", "sac"):
        study().to_csv(tmp_path / f"{name}.csv", index=False)
    assert set(load([tmp_path / "ppo.csv", tmp_path / "sac.csv"])["agent"]) == {"ppo", "sac"}


AMBIGUOUS = {
    "no score": study().rename(columns={"return": "height"}),
    "a loss": study().rename(columns={"return": "val loss"}),
    "two scores": study(reward=range(12)),
    "two games": study(task=["x", "y", "z"] * 4),
    "a count, with no seeds": pd.DataFrame({"lr": [1, 2, 3, 4, 5], "falls": [4, 4, 7, 7, 2], "return": range(5)}),
    "a flag that some seeds have": study(warm=[0, 0, 1] * 4),
    "a random search with a seed each": pd.DataFrame({"seed": range(5), "zeta": np.arange(5) / 7, "return": range(5)}),
    "names that recur": study(name=["old", "old", "new"] * 4),
    "a state that is not one": study(state="Texas"),
    "a seed that was run twice": pd.concat([study(name=range(12)), study(name=range(12, 24))]),
    "no seeds to tell by": pd.DataFrame({"seed": 0, "a": [0.1, 0.5, 0.7], "b": [3, 9, 4], "return": [1, 2, 3]}),
    "no value column": pd.DataFrame({"hyperparameter": "lr", "level": [1, 2], "score": [1, 2]}),
    "interleaved runs": curves(lambda at: np.arange(1, 60) * 17 + at)
    .rename(columns={"lr": "zeta"})
    .sort_values("step"),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_every_suggested_fix_works_in_python_and_on_the_command_line(name, tmp_path):
    AMBIGUOUS[name].to_csv(file := tmp_path / "mine.csv", index=False)
    with pytest.raises(AmbiguousError) as raised:
        load(file)
    calls, options = (text.split("\n  ")[1:] for text in (str(raised.value), raised.value.for_command_line()))
    assert len(calls) == len(options) > 0
    for call, words in zip(calls, options, strict=True):
        table = eval(f"load(file, {call})")
        CliRunner().invoke(
            app, ["export", str(file), "-o", str(tmp_path / "out.csv"), *shlex.split(words)], catch_exceptions=False
        )
        assert load(tmp_path / "out.csv")["score"].tolist() == table["score"].tolist()


def test_a_loss_needs_its_direction_which_then_holds_through_an_export(tmp_path):
    runs = study().assign(**{"return": lambda r: r["lr"] * 10 + r["seed"]}).rename(columns={"return": "mse"})
    with pytest.raises(DataError, match=r"(?s)loss or an error.*lower_is_better=True"):
        load(runs, columns={"score": "mse"})
    load(runs, columns={"score": "mse"}, lower_is_better=True).to_csv(tmp_path / "t.csv", index=False)
    assert advise(table := load(tmp_path / "t.csv"))["best"].item() == "1"
    assert learning_curves(table).figure.axes[0].get_ylabel() == "Score (lower is better)"


@pytest.mark.parametrize("ends", [1000, 1000 + np.arange(12) * 7 % 12], ids=["the same", "each its own"])
def test_the_steps_at_which_runs_ended_do_not_make_curves_of_them(ends):
    table = load(study(step=ends).rename(columns={"lr": "zeta"}))
    assert (parameters_of(table), len(final_scores(table))) == ({"zeta"}, 12)


def test_parallel_environments_may_end_every_episode_together():
    table = load(pd.DataFrame({"seed": 0, "total_timesteps": [1, 1, 2, 2, 3, 3], "return": [1, 3, 4, 6, 7, 9]}))
    assert table["score"].tolist() == [2, 5, 8]


def test_sources_with_iterations_and_with_no_time_at_all_are_joined():
    curve = pd.DataFrame({"agent": "a", "seed": 0, "iteration": [0, 1], "score": [1, 2]})
    assert final_scores(load(curve, pd.DataFrame({"agent": "b", "seed": [0], "score": [5]})))["score"].tolist() == [
        2,
        5,
    ]
