"""One agent's whole training loop, to be timed: emulator, replay, acting and learning."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from turns import speed, take_turns

from retune import agents
from retune.families import FAMILIES
from retune.notebook_code import training_loop
from retune.runs.training import Training
from retune.value.agent import EPSILON_DECAY_STEPS

AGENTS = ("der", "drq_eps", "tda", "dtda")
_HISTORY = 200
_WARM_UP_STEPS = 16  # in which the kernels are compiled
_STRIDE = 8  # steps between two looks at the clock: a whole number of updates at every period that is timed


def build(agent: str, parameters: dict[str, Any], **parts: Any) -> Training:
    value = agent in ("der", "drq_eps")
    family = FAMILIES["train_value_agent" if value else "train_attention_agent"]
    config = family.parse({"agent": agent} | ({"game": "Asterix"} if value else {}) | parameters)
    return Training(config, *agents.build(config, **parts))


def train(run: Training, until: float = math.inf) -> int:
    """The training notebook's own loop, up to a step."""
    run.pause_at = until
    training_loop(run.config.family)(run.env, run.agent, run)
    return run.step


def training_steps(agent: str, repeats_acting: bool = False, **parameters: Any) -> Iterator[int]:
    """Once the replay has its history and ε has fallen.

    repeats_acting: have A2C compute its passes again for the update, as the usual implementations do.
    """
    value = agent in ("der", "drq_eps")
    run = build(agent, ({"min_replay_history": _HISTORY} if value else {}) | parameters)
    if value:
        train(run, _HISTORY)
        run.agent.step += EPSILON_DECAY_STEPS  # a random action would skip the network
    elif repeats_acting:
        run.agent.reuses_acting = False
    train(run, run.step + _WARM_UP_STEPS)
    return (train(run, run.step + _STRIDE) for _ in itertools.count())


def steps_per_second(agent: str, seconds: float, **parameters: Any) -> float:
    return speed(training_steps(agent, **parameters), seconds)


if __name__ == "__main__":
    take_turns(training_steps)
