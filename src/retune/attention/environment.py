"""The environment that a config names, as TDA and DTDA play it."""

from retune.attention.config import AttentionConfig
from retune.environments.atari import AtariEnv
from retune.environments.frames import crop


def make_env(config: AttentionConfig) -> AtariEnv:
    return AtariEnv(
        config.game,
        observe=crop,
        max_episode_steps=config.max_episode_steps,
        sticky_actions=config.sticky_actions,
        frame_skip=config.frame_skip,
        max_pool=config.max_pool,
    )
