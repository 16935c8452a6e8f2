"""One agent's whole training loop, to be timed: emulator, replay, acting and learning.

`make bench` runs `training_speed.py AGENT DEVICE`, which takes turns.
"""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any

from turns import speed, take_turns

from retune import agents
from retune.families import FAMILIES
from retune.notebook_code import training_loop
from retune.runs.training import Training
from retune.value.agent import EPSILON_DECAY_STEPS, ValueAgent

AGENTS = ("der", "drq_eps", "tda", "dtda")
_WARM_UP_STEPS = 4  # in which the kernels are compiled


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


def training_steps(agent: str, **parameters: Any) -> Iterator[int]:
    """With default settings, once the replay has its history and ε has fallen."""
    run = build(agent, parameters)
    if isinstance(run.agent, ValueAgent):
        train(run, run.agent.config.min_replay_history)
        run.agent.step += EPSILON_DECAY_STEPS  # a random action would skip the network
    train(run, run.step + _WARM_UP_STEPS)
    return (train(run, run.step + 1) for _ in itertools.count())


def steps_per_second(agent: str, seconds: float, **parameters: Any) -> float:
    return speed(training_steps(agent, **parameters), seconds)


if __name__ == "__main__":
    take_turns(training_steps(sys.argv[1], device=sys.argv[2]))
