"""The runs that come with the kit, and the script that puts them there."""

import runpy
from collections import defaultdict

import numpy as np
import pytest
import torch
from helpers.studies import finish, tiny_attention
from scipy.stats import kstest, percentileofscore

from retune.agents import load_agent
from retune.files import BUNDLED, KIT, PARAMS
from retune.games import game_title
from retune.runs.folder import RunFolder, run_folders
from retune.sweeps.plan import plan
from retune.watch import trained_agents


def test_the_bundled_runs_are_all_of_those_that_todays_lists_would_train():
    lists = ("fidelity", "fidelity-long", "heads/mini", "heads/mini-control")
    listed = {run.path for name in lists for run in plan(PARAMS / f"{name}.yaml", BUNDLED).folders()}
    assert {run.path: run.done for run in run_folders(BUNDLED)} == dict.fromkeys(listed, True)


def test_seed_0_of_each_attention_agent_has_its_weights_and_together_they_are_under_20_mb():
    kept = [run for run in run_folders(BUNDLED) if run.weights.exists()]
    assert [run.description().seed for run in kept] == [0] * 12
    assert sum(run.weights.stat().st_size for run in kept) < 20e6


def test_the_papers_agents_reach_the_bar_in_minatar_and_three_times_their_blind_score():
    """A run's score is the mean of its test games, and the bar is for the median of the five seeds."""
    bars, scores = {"Breakout": 12, "SpaceInvaders": 25, "Seaquest": 1.5}, defaultdict(list)
    for folder in plan(PARAMS / "heads" / "mini.yaml", BUNDLED).folders():
        run, record = folder.description(), folder.record()
        means = np.mean(record.evaluation), np.mean(record.extras["baselines"]["blind"])
        scores[game_title(run.game), run.agent, run.config["heads"]].append(means)
    assert [len(seeds) for seeds in scores.values()] == [5] * 9
    for (game, *agent), seeds in scores.items():
        seeing, blind = np.median(seeds, axis=0)
        assert seeing >= max(bars[game], 3 * blind), (game, agent)


def test_the_shipped_weights_still_see():
    (run,) = trained_agents("bundled", agent="dtda", heads=4, games=["MinAtar/Breakout-v1"])
    agent = load_agent(run.path)
    assert np.mean(agent.evaluate(20)) > 3 * np.mean(agent.evaluate(20, blind=True)) + 3


def test_the_bundled_runs_meet_the_bar_with_the_figures_that_the_manual_gives(published):
    theirs = published[published["is_default"] & (published["regime"] == "100k") & (published["step"] == 10_000)]
    pools, ranks = theirs.groupby(["agent", "game"])["score"], []
    for folder in plan(PARAMS / "fidelity.yaml", BUNDLED).folders():
        run, result = folder.open()
        ranks.append(percentileofscore(pools.get_group((run.agent, run.game)), result.scores[0], kind="mean"))
    ranks = np.array(ranks)
    mean, outside, p = ranks.mean(), (abs(ranks - 50) > 45).sum(), kstest(ranks / 100, "uniform").pvalue
    assert (len(ranks), 40 <= mean <= 60, outside <= 11, p >= 0.01) == (52, True, True, True)

    page = " ".join((KIT / "docs" / "fidelity.md").read_text("utf-8").split())
    for figure in (f"is {mean:.0f} (", f"{outside} of the 52 runs lie", f"p = {p:.2f}", f"of {ranks.std(ddof=1):.1f},"):
        assert figure in page


@pytest.mark.slow
def test_a_bundled_copy_has_the_record_and_nearly_the_weights_in_half_the_space(tmp_path):
    run = finish(tiny_attention(agent="dtda", game="Seaquest", baselines=True, runs_dir=tmp_path / "runs")).folder
    runpy.run_path(KIT / "scripts" / "bundle_runs.py")["bundle"](run, tmp_path / "bundled")
    copy = RunFolder(tmp_path / "bundled" / run.path.name)
    assert (copy.done, copy.record(), copy.description()) == (True, run.record(), run.description())
    assert copy.weights.stat().st_size < 0.51 * run.weights.stat().st_size
    torch.testing.assert_close(load_agent(copy.path).weights(), load_agent(run.path).weights(), rtol=2**-11, atol=1e-7)
