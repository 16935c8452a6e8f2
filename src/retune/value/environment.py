"""The environment that a config names, as DER and DrQ(ε) play it."""

from typing import Any

import gymnasium

from retune.environments.atari import AtariEnv
from retune.environments.registry import make_registered
from retune.value.config import ValueConfig


def make_env(config: ValueConfig) -> gymnasium.Env[Any, Any]:
    if not config.atari:
        return make_registered(config.game, config.max_episode_steps)
    return AtariEnv(
        config.game,
        max_episode_steps=config.max_episode_steps,
        sticky_actions=config.sticky_actions,
        noops=config.training_noops,
        stop_at_lost_life=True,
    )
