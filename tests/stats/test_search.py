"""Advice on each parameter of a search."""

import numpy as np
import pandas as pd
import pytest
from helpers.searches import NAMES, OPTIMA, additive, cliff, product, search
from scipy.optimize import check_grad

from retune.figures import effect_curves
from retune.results import load
from retune.stats import advise, effects, sensitivity
from retune.stats.surface import _cost

FLAGS = ["retune", "change", "use"]


def verdicts(runs, **options):
    return advise(load(runs, parameters=NAMES, **options)).set_index("hyperparameter")


def ends(text):
    numbers = [float(word) for word in text.split() if word[0].isdigit()]
    return min(numbers), max(numbers)


def test_the_likelihoods_gradient_is_its_slope():
    rng = np.random.default_rng(0)
    x, settings = rng.random((3, 20)), rng.integers(2, size=20)
    given = (x[:, :, None] - x[:, None]) ** 2, 1.0 * (settings[:, None] == settings), rng.normal(size=20)
    error = check_grad(
        lambda logs: _cost(logs, *given)[0], lambda logs: _cost(logs, *given)[1], rng.normal(-1, 0.3, 11)
    )
    assert error < 1e-4


def test_the_ranges_hold_each_environments_optimum_and_are_drawn():
    runs = search(np.random.default_rng(0), product, "shared", noise=0.03)
    found = verdicts(runs, default={"steady": 0.2})
    assert list(found.loc[["moving", "steady"], "verdict"]) == ["retune", "change"]
    assert float(found.at["steady", "best"]) == pytest.approx(0.6, abs=0.1)
    for said, optimum in zip(found.at["moving", "retune_in"].split("; "), OPTIMA.values(), strict=True):
        low, high = ends(said)
        assert low - 0.05 <= optimum <= high + 0.05 < low + 0.35
    drawing = effect_curves(effects(load(runs, parameters=NAMES)))
    assert [len(axes.lines) for axes in drawing.figure.axes] == [4] * 6


def test_log_ranges_and_words_are_told_apart():
    rng = np.random.default_rng(1)
    runs = pd.DataFrame({"env": ["a", "b"] * 40, "lr": 10 ** rng.uniform(-5, -1, 80), "tau": rng.random(80)})
    runs["act"] = rng.choice(["elu", "relu", "tanh"], 80)
    runs["return"] = 100 - 8 * (np.log10(runs["lr"]) + 4) ** 2 - 20 * (runs["act"] == "relu") + rng.normal(0, 1, 80)
    found = advise(load(runs, parameters=["lr", "tau", "act"])).set_index("hyperparameter")
    assert found.at["act", "range"] == "elu or tanh"
    assert 5e-5 < float(found.at["lr", "best"]) < 2e-4


def test_runs_that_diverge_count_against_their_range():
    runs = search(np.random.default_rng(2), additive, "separate", noise=0.03)
    runs.loc[runs["inert1"] > 0.6, "return"] = np.nan
    found = verdicts(runs)
    assert found.at["inert1", "verdict"] == "use"
    assert ends(found.at["inert1", "range"])[1] < 0.6


def test_a_small_search_says_so_and_no_search_has_a_dimensionality():
    (said,) = verdicts(search(np.random.default_rng(0), product, "shared", runs=10))["advice"]
    assert "too small" in said
    assert "48 configurations" in said
    found = sensitivity(load(search(np.random.default_rng(0), product, "shared"), parameters=NAMES))
    assert found["dimensionality"].isna().all()
    assert (found["sensitivity"] > 0.1).all()


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["shared", "separate", "adaptive"])
def test_power_and_false_alarms(sampler):
    rng = np.random.default_rng(2027)
    studies = [verdicts(search(rng, shape, sampler)) for shape in [additive, product, cliff] * 20]
    found = pd.DataFrame([study["verdict"] for study in studies])
    assert (found["moving"] == "retune").mean() >= 0.9
    assert (found["steady"] == "retune").mean() <= 0.07
    assert found[NAMES[2:]].isin(FLAGS).to_numpy().mean() <= 0.07


@pytest.mark.slow
def test_a_thinned_grid_agrees_with_the_whole_one(published_dir, need):
    path = published_dir.parent / "reference" / "adkins" / "data_expected_over_seeds.csv"
    need(path.exists(), "Adkins et al.'s grid in ../reference, beside RETUNE_PUBLISHED_DIR")
    names, score = ["gae_lambda", "ent_coef", "actor_lr", "critic_lr"], "percentile_normalized_return"
    rng, losses = np.random.default_rng(0), []
    for _, whole in pd.read_csv(path).groupby("alg_type"):
        means = whole.pivot_table(score, names, "env_name").fillna(0).mean(axis=1)
        thinned = whole.groupby("env_name").sample(48, random_state=rng)[["env_name", *names, score]]
        found = advise(load(thinned, columns={"score": score}, parameters=names), normalise="none")
        assert len(found) == 4
        chosen = tuple(found.set_index("hyperparameter").loc[names, "best"].astype(float))
        losses.append((means > means.get(chosen, 0)).mean())
    assert np.median(losses) < 0.1  # the advice is among the best tenth of the whole grid
