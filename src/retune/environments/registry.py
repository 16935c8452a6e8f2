"""Finding and making an environment by its Gymnasium id."""

import warnings
from functools import cache
from importlib.util import find_spec
from typing import Any

import gymnasium

from retune.errors import ConfigError, did_you_mean
from retune.games import is_minatar, rom_ids

gymnasium.register("retune/Catch-v0", "retune.environments.catch:Catch")


class RawReturn(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Keeps the episode's score in `info["raw_return"]`, out of reach of a wrapper that reshapes rewards."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._total = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._total += float(reward)
        return observation, reward, terminated, truncated, info | {"raw_return": self._total}


def make_registered(env_id: str, max_episode_steps: int, **options: Any) -> gymnasium.Env[Any, Any]:
    """`gymnasium.make`, with episodes that are truncated at their own limit or at ours, whichever is shorter."""
    if is_minatar(env_id) and env_id not in gymnasium.registry:
        if not find_spec("minatar"):
            raise ConfigError(f"game: {env_id} needs MinAtar. Install it with: pip install minatar")
        from minatar.gym import register_envs

        register_envs()
    if ":" not in env_id and env_id not in gymnasium.registry:  # `module:Name-v0` imports the module that registers it
        hint = did_you_mean(env_id, [*rom_ids(), *gymnasium.registry])
        raise ConfigError(f"game: {env_id!r} is neither an Atari game nor a registered environment.{hint}")
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # MinAtar's v0 is not out of date
            env = gymnasium.make(env_id, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError) as error:
        raise ConfigError(f"game: {env_id} cannot be made. {error}") from None
    if "rgb_array" in env.metadata.get("render_modes", []):
        env.unwrapped.render_mode = "rgb_array"
    return RawReturn(gymnasium.wrappers.TimeLimit(env, max_episode_steps))


@cache
def spaces(env_id: str) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
    """A registered environment's observations and actions."""
    env = make_registered(env_id, 1)
    env.close()
    return env.observation_space, env.action_space
