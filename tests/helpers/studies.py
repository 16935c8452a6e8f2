"""Small configs, the notebooks' own loops, made-up tables and stored runs."""

import itertools
import math

import numpy as np
import pandas as pd

from retune.attention.config import AttentionConfig
from retune.notebook_code import training_loop
from retune.results import load
from retune.runs.description import Description
from retune.runs.folder import RunFolder
from retune.runs.record import Episode, Record
from retune.value.config import ValueConfig

TINY = {
    "game": "Asterix",
    "iterations": 2,
    "steps_per_iteration": 30,
    "max_episode_steps": 30,
    "min_replay_history": 20,
    "eval_episodes": 0,
    "batch_size": 4,
    "conv_width": 0.25,
    "dense_width": 32,
    "device": "cpu",
}
TINY_ATTENTION = {
    "iterations": 2,
    "steps_per_iteration": 12,
    "max_episode_steps": 5,
    "parallel_games": 2,
    "rollout_steps": 3,
    "eval_episodes": 2,
    "snapshot_period": 2,
    "snapshot_games": 2,
    "baselines": False,
    "device": "cpu",
}


def tiny(**changes):
    return ValueConfig.parse(TINY | changes)


def tiny_attention(**changes):
    return AttentionConfig.parse(TINY_ATTENTION | changes)


def tiny_minatar(**changes):
    return tiny_attention(**{"game": "MinAtar/Breakout-v1", "max_episode_steps": 30} | changes)


def begin(config, **parts):
    """A run in memory, before its first step."""
    from retune.agents import build
    from retune.runs.training import Training

    return Training(config, *build(config, **parts))


def train(run, until=math.inf):
    """The loop of the kit's training notebook, up to a step."""
    run.pause_at = until
    training_loop(run.config.family)(run.env, run.agent, run)
    return run


def session(config):
    from retune.agents import build
    from retune.runs.session import Session

    return Session(config, *build(config))


def finish(config):
    """Train, evaluate and store a run."""
    with session(config) as run:
        train(run).evaluate()
    return run


def table_of(means, *, seeds=5, noise=1.0, seed=0, across="game"):
    """Final scores of `rate`, from {setting: [the mean of each value]}."""
    rng = np.random.default_rng(seed)
    games = ["one"] if across == "game" else [f"game{number}" for number in range(6)]
    rows = [
        {"game": game, across: setting, "rate": value, "seed": run, "score": mean + noise * rng.normal()}
        for setting, row in means.items()
        for (value, mean), game, run in itertools.product(enumerate(row, 1), games, range(seeds))
    ]
    return load(pd.DataFrame(rows))


def store(
    runs_dir,
    scores=(1.0, 2.0),
    *,
    family=ValueConfig,
    evaluation=(),
    diverged=None,
    extras=None,
    metrics=(),
    **parameters,
):
    """A finished run that was never trained."""
    config = family.parse({"runs_dir": runs_dir, "iterations": len(scores)} | parameters)
    folder = RunFolder.of(config)
    folder.describe(Description.of(config))
    record = Record(
        [Episode(0, 10, 10, scores[0])], list(scores), list(evaluation), diverged, extras or {}, list(metrics)
    )
    folder.write_record(record, steps=config.steps, seconds=1.0, evaluation_protocol=config.evaluation_protocol)
    folder.mark_done()
    return folder
