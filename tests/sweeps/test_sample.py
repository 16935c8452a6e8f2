import numpy as np
import pandas as pd
import pytest

from retune.errors import ConfigError
from retune.sweeps.plan import plan

RANGES = "lr: {log: [1e-5, 1e-1]}, gamma: {uniform: [0.9, 0.999]}, layers: {integer: [1, 4]}, act: [relu, tanh]"


def drawn(tmp_path, sample, grid="{seed: 0, env: a}"):
    command = "python train.py {seed} {env} {lr} {gamma} {layers} {act}"
    (tmp_path / "sweep.yaml").write_text(f"command: {command}\ngrid: {grid}\nsample: {{{sample}}}")
    return pd.DataFrame(config.values for config in plan(tmp_path / "sweep.yaml", tmp_path).configs)


def test_a_sample_is_spread_evenly_with_three_digits(tmp_path):
    runs = drawn(tmp_path, f"count: 64, {RANGES}")
    assert runs["layers"].value_counts().to_dict() == dict.fromkeys([1, 2, 3, 4], 16)
    assert runs["act"].value_counts().to_dict() == {"relu": 32, "tanh": 32}
    assert np.histogram(np.log10(runs["lr"]), range(-5, 0))[0].tolist() == [16] * 4
    assert runs["gamma"].between(0.9, 0.999).all()
    assert all(value == float(f"{value:.3g}") for value in [*runs["lr"], *runs["gamma"]])


@pytest.mark.parametrize("count", [1, 5, 16, 33])
def test_a_larger_count_keeps_the_earlier_configurations(tmp_path, count):
    reordered = ", ".join(reversed(RANGES.replace("}, ", "}|").split("|")))
    assert drawn(tmp_path, f"{reordered}, count: 100").head(count).equals(drawn(tmp_path, f"count: {count}, {RANGES}"))


def test_every_environment_and_seed_has_the_same_configurations(tmp_path):
    runs = drawn(tmp_path, f"count: 5, {RANGES}", "{seed: [0..2, 7], env: [a, b]}")
    assert sorted(set(runs["seed"])) == [0, 1, 2, 7]
    assert runs.groupby(["lr", "gamma", "layers", "act"]).size().tolist() == [8] * 5


def test_the_kits_own_agents_can_be_searched(tmp_path):
    sample = "{count: 8, learning_rate: {log: [1e-5, 1e-3]}, batch_size: {log_integer: [8, 64]}}"
    (tmp_path / "sweep.yaml").write_text(f"notebook: train_value_agent\nsample: {sample}")
    configs = plan(tmp_path / "sweep.yaml", tmp_path).configs
    assert len(configs) == 8
    assert all(8 <= config.batch_size <= 64 and 1e-5 <= config.learning_rate <= 1e-3 for config in configs)


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ("lr: [1, 2]", "give a `count`"),
        ("count: 1e9, lr: [1, 2]", "not between 1 and 100,000"),
        ("count: 4, lr: {log: [0, 1]}", "must lie above 0"),
        ("count: 4, lr: {uniform: [2, 1]}", "does not rise"),
        ("count: 4, lr: {unifrom: [1, 2]}", "Did you mean"),
        ("count: 4, lr: {log: 3}", "two ends"),
        ("count: 4, lr: 3", "a list of values or one range"),
        ("count: 4, seed: [1, 2]", "both grid and sample"),
    ],
)
def test_a_bad_sample_is_refused_with_its_cause(tmp_path, sample, cause):
    with pytest.raises(ConfigError, match=cause):
        drawn(tmp_path, sample)
