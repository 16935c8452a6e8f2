"""One agent's whole training loop, to be timed: emulator, replay, acting and learning.

`make bench` runs `training_speed.py AGENT DEVICE`, which takes turns.
"""

import sys
from collections.abc import Iterator
from typing import Any

from turns import speed, take_turns

from retune.attention.config import AttentionConfig
from retune.attention.trainer import AttentionTrainer
from retune.value.config import ValueConfig
from retune.value.trainer import EPSILON_DECAY_STEPS, ValueTrainer

AGENTS = ("der", "drq_eps", "tda", "dtda")


def build(agent: str, parameters: dict[str, Any]) -> ValueTrainer | AttentionTrainer:
    if agent in ("der", "drq_eps"):
        return ValueTrainer(ValueConfig.parse({"agent": agent, "game": "Asterix"} | parameters))
    return AttentionTrainer(AttentionConfig.parse({"agent": agent} | parameters))


def training_steps(agent: str, **parameters: Any) -> Iterator[int]:
    """With default settings, once the replay has its history and ε has fallen."""
    trainer = build(agent, parameters)
    steps = trainer.train()
    if isinstance(trainer, ValueTrainer):
        next(step for step in steps if step >= trainer.config.min_replay_history)
        trainer.step += EPSILON_DECAY_STEPS  # a random action would skip the network
    for _ in range(4):
        next(steps)
    return steps


def steps_per_second(agent: str, seconds: float, **parameters: Any) -> float:
    return speed(training_steps(agent, **parameters), seconds)


if __name__ == "__main__":
    take_turns(training_steps(sys.argv[1], device=sys.argv[2]))
