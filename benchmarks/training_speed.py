"""Time one agent's whole training loop: emulator, replay, acting and learning.

    python benchmarks/training_speed.py AGENT [SECONDS] [DEVICE]

Prints agent steps a second and the peak memory in bytes.
"""

import resource
import sys
import time
from typing import Any

from retune.attention.config import AttentionConfig
from retune.attention.trainer import AttentionTrainer
from retune.value.config import ValueConfig
from retune.value.trainer import EPSILON_DECAY_STEPS, ValueTrainer

AGENTS = ("der", "drq_eps", "tda", "dtda")


def build(agent: str, parameters: dict[str, Any]) -> ValueTrainer | AttentionTrainer:
    if agent in ("der", "drq_eps"):
        return ValueTrainer(ValueConfig.parse({"agent": agent, "game": "Asterix"} | parameters))
    return AttentionTrainer(AttentionConfig.parse({"agent": agent} | parameters))


def steps_per_second(agent: str, seconds: float, **parameters: Any) -> float:
    """With default settings, once the replay has its history and ε has fallen."""
    trainer = build(agent, parameters)
    steps = trainer.train()
    if isinstance(trainer, ValueTrainer):
        next(step for step in steps if step >= trainer.config.min_replay_history)
        trainer.step += EPSILON_DECAY_STEPS  # a random action would skip the network
    for _ in range(5):
        next(steps)
    first, started = trainer.step, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        next(steps)
    return (trainer.step - first) / elapsed


if __name__ == "__main__":
    name, length, where = [*sys.argv[1:], *["20", "auto"][len(sys.argv) - 2 :]]
    speed = steps_per_second(name, float(length), device=where)
    print(speed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
