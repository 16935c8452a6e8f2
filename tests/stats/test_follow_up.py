"""`retune advise --next`, and what it makes of the runs that follow."""

import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers.processes import retune
from helpers.studies import store

from retune.cli.batches import train
from retune.results import About, load
from retune.stats import advise, gains
from retune.stats.advice import seeds_needed, verdict_of
from retune.sweeps.plan import plan

SCRIPT = """
import random, sys, retune
env, seed, lr, size, cache = sys.argv[1:]
assert cache == "True"
gain = {gain}
retune.report(step=1, score=100 + gain + random.Random(" ".join(sys.argv[1:])).gauss(0, 1))
"""


def study(folder, gain):
    (folder / "train.py").write_text(SCRIPT.format(gain=gain))
    grid = {"env": ["a", "b"], "seed": "0..2", "lr": ["1e-4", "1e-3"], "size": [1, 2]}
    command = f"{sys.executable} train.py {{env}} {{seed}} {{lr}} {{size}} {{cache}}"
    (folder / "first.yaml").write_text(yaml.safe_dump({"command": command, "fixed": {"cache": "True"}, "grid": grid}))
    assert train(plan(folder / "first.yaml", folder / "runs")) == 0


def next_sweep(folder, name, *options):
    return retune("advise", "runs", "--default", "lr=1e-4,size=1", "--next", name, *options, cwd=folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gain", "outcome"),
    [("30 * (lr == '0.001')", "Confirmed"), ("30 * (lr == '0.001') * (1 if int(seed) < 3 else -1)", "Not confirmed")],
    ids=["real", "luck"],
)
def test_advice_is_tested_on_fresh_seeds_alone(tmp_path, gain, outcome):
    study(tmp_path, gain)
    assert "The least takes" in next_sweep(tmp_path, "next.yaml", "--budget", 2).stderr
    assert next_sweep(tmp_path, "next.yaml", "--budget", 26).returncode == 0
    assert "is there already" in next_sweep(tmp_path, "next.yaml").stderr
    follow = plan(tmp_path / "next.yaml", tmp_path / "runs")
    new = pd.DataFrame(config.values for config in follow.unfinished())
    assert new.groupby("lr")["seed"].agg(set).to_dict() == {
        1e-4: {3, 4, 5, 6, 7},
        1e-3: {3, 4, 5, 6, 7},
        1e-2: {0, 1, 2},
    }
    assert len(new) == 26
    assert train(follow) == 0
    said = retune("advise", "runs", cwd=tmp_path).stdout
    assert f"\n{outcome} on 5 fresh seeds: lr=0.001" in said
    assert "After follow-up round 1" in said


def test_only_a_sweep_can_be_followed_up(tmp_path):
    (tmp_path / "runs.csv").write_text("env,lr,seed,return\na,1,0,1\na,2,0,2\n")
    assert "must be a runs folder" in retune("advise", "runs.csv", "--next", "next.yaml", cwd=tmp_path).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "values", "noise"), [(2, 2, 0.05), (4, 3, 0.1), (6, 5, 0.3)])
def test_rounds_of_more_seeds_keep_the_false_alarms_within_the_bound(settings, values, noise):
    """Every unknown gets more seeds, up to three times, and the first call to change or retune stands."""
    rng, alarms = np.random.default_rng(29), 0
    for _ in range(300):
        scores, seeds = rng.normal(0, noise, (settings, values, 24)), 3
        for rounds in range(4):
            found = gains(scores[..., :seeds], np.zeros(settings, int)).after(rounds)
            verdict = verdict_of(found, 0.02, settings * seeds)
            if verdict != "unknown" or seeds == 24 or max(found.once.high, found.retune.high) < 0.02:
                break
            seeds = min(seeds_needed(found, seeds, 0.02) or 2 * seeds, 24)
        alarms += verdict in ("change", "retune")
    assert alarms / 300 <= 0.07


@pytest.mark.slow
def test_the_example_goes_from_a_script_to_a_confirmed_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")  # so `python` is retune's own
    default = "--default", "learning_rate=0.05,gamma=0.99,epsilon=0.1"
    commands = [
        ("init", "--own"),
        ("sweep", "search.yaml"),
        ("advise", "runs", *default, "--next", "next.yaml", "--budget", 60),
        ("sweep", "next.yaml"),
        ("advise", "runs", *default, "--out", "paper"),
    ]
    for command in commands:
        assert (last := retune(*command, cwd=tmp_path)).returncode == 0, last.stdout + last.stderr
    assert "Confirmed on 5 fresh seeds" in last.stdout
    table = load(tmp_path / "runs")
    assert 72 + 30 <= About.of(table).runs[0] <= 72 + 60
    assert float(advise(table).set_index("hyperparameter").at["learning_rate", "best"]) > 0.2
    assert all((tmp_path / "paper" / name).stat().st_size for name in ("advice.tex", "advice-effects-print.pdf"))


def stored_study(folder, sections, score):
    """A sweep of the kit's own agent, whose runs are stored without training."""
    fixed = {"agent": "drq_eps", "iterations": 1}
    grid = {"game": ["CartPole-v1", "Acrobot-v1"], "seed": sections.pop("seed")}
    content = {"notebook": "train_value_agent", "fixed": fixed, "grid": grid, **sections}
    (folder / "first.yaml").write_text(yaml.safe_dump(content))
    first, rng = plan(folder / "first.yaml", folder / "runs"), np.random.default_rng(0)
    first.save()
    for config in first.configs:
        store(folder / "runs", [score(config) + rng.normal()], **config.as_parameters())
    assert (written := retune("advise", "runs", "--next", "next.yaml", cwd=folder)).returncode == 0, written.stderr
    new = plan(folder / "next.yaml", folder / "runs").unfinished()
    assert {(config.agent, config.iterations) for config in new} == {("drq_eps", 1)}
    return new


def test_a_sweep_of_one_at_a_time_goes_on_from_the_defaults(tmp_path):
    vary = {"batch_size": [32, 64], "discount": [0.9, 0.99]}
    new = stored_study(tmp_path, {"seed": "0..2", "vary": vary}, lambda config: 100 + config.batch_size)
    seeds = pd.DataFrame(config.values for config in new).groupby(["batch_size", "discount"])["seed"].agg(set).to_dict()
    assert seeds == {
        (32, 0.99): {3, 4, 5, 6, 7},
        (64, 0.99): {3, 4, 5, 6, 7},
        (128, 0.99): {0, 1, 2},
        (32, 0.9): {3},  # `keep` takes 8 runs of each value
    }


def test_a_search_of_the_kits_agent_is_tested_against_its_defaults(tmp_path):
    sample = {"count": 16, "discount": {"uniform": [0.8, 0.999]}, "update_horizon": {"integer": [1, 20]}}
    new = stored_study(tmp_path, {"seed": 0, "sample": sample}, lambda config: 500 - 2e4 * (config.discount - 0.9) ** 2)
    advised, default = sorted({config.discount for config in new if config.seed == 5})
    assert (advised, default) == (pytest.approx(0.9, abs=0.02), 0.99)
