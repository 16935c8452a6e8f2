"""The environment that a config names, as TDA and DTDA play it."""

from typing import Any

import gymnasium

from retune.attention.config import AttentionConfig
from retune.environments.atari import AtariEnv
from retune.environments.frames import crop
from retune.environments.registry import make_registered


def make_env(config: AttentionConfig) -> gymnasium.Env[Any, Any]:
    if config.minatar:
        return make_registered(config.game, config.max_episode_steps, sticky_action_prob=config.sticky_actions)
    return AtariEnv(
        config.game,
        observe=crop,
        max_episode_steps=config.max_episode_steps,
        sticky_actions=config.sticky_actions,
        frame_skip=config.frame_skip,
        max_pool=config.max_pool,
        lost_life_terminal=config.lost_life_terminal,
    )
