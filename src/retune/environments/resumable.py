"""The environments that a run trains in: they report finished episodes, and resume exactly without a pickle."""

from array import array
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np

from retune.environments import wrapper_statistics
from retune.environments.atari import AtariEnv
from retune.environments.registry import RawReturn
from retune.errors import ConfigError
from retune.games import RANDOM_AND_HUMAN

MakeEnv = Callable[[], gymnasium.Env[Any, Any]]
_RESET = -(2**31)  # stands for a reset in the list of actions
_RANDOM_EPISODES = 30


class ResumableEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Wraps whatever `make_env` returns, and seeds its first reset. Evaluation calls `make_env` for more of them.

    At the end of an episode, `info["episode"]` has its raw return `r` and its length `l`.

    A bare Atari game resumes from the emulator's state. Any other environment resumes by playing the run's actions
    again from its seed, which also restores what a wrapper has gathered over earlier episodes.
    """

    def __init__(self, make_env: MakeEnv, seed: int) -> None:
        super().__init__(make_env())
        self.make_env, self._seed, self._started = make_env, seed, False
        self._actions, self._observation = array("i"), np.empty(0)
        self._length, self._total = 0, 0.0

    @property
    def wrapped(self) -> bool:
        """Whether the user's code has a part in this environment."""
        return not isinstance(self.env, AtariEnv | RawReturn)

    def sibling(self, seed: int) -> "ResumableEnv":
        """Another environment of the same kind, whose wrappers know what this one's have gathered."""
        sibling = ResumableEnv(self.make_env, seed)
        wrapper_statistics.adopt(sibling.env, wrapper_statistics.gathered(self.env, sibling.env))
        return sibling

    def statistics(self) -> dict[str, Any]:
        return wrapper_statistics.gathered(self.env, self.make_env()) if self.wrapped else {}

    def adopt(self, numbers: Mapping[str, Any]) -> None:
        """Take up the `statistics` that a finished run's environment had."""
        wrapper_statistics.adopt(self.env, numbers)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            raise ConfigError("A ResumableEnv takes its seed when it is made, and not in reset.")
        self._observation, info = self.env.reset(seed=None if self._started else self._seed, options=options)
        self._started, self._length, self._total = True, 0, 0.0
        self._actions.append(_RESET)
        return self._observation, info

    def step(self, action: int) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._observation, reward, terminated, truncated, info = self.env.step(action)
        self._actions.append(action)
        self._length, self._total = self._length + 1, info.get("raw_return", self._total + float(reward))
        info = {name: entry for name, entry in info.items() if name != "episode"}
        if terminated or truncated:
            info["episode"] = {"r": self._total, "l": self._length}
        return self._observation, reward, terminated, truncated, info

    def random_play(self, episodes: int, seed: np.random.SeedSequence) -> list[float]:
        """The returns of uniformly random actions, in another environment of this kind."""
        env, returns = self.sibling(int(seed.generate_state(1)[0])), []
        env.action_space.seed(int(seed.generate_state(2)[1]))
        for _ in range(episodes):
            info = env.reset()[1]
            while "episode" not in info:
                info = env.step(int(env.action_space.sample()))[4]
            returns.append(info["episode"]["r"])
        return returns

    def random_score(self, seed: np.random.SeedSequence) -> float:
        """The published score of random play, or else a measured one."""
        known = RANDOM_AND_HUMAN.get(self.env.game) if isinstance(self.env, AtariEnv) else None
        return known[0] if known else fmean(self.random_play(_RANDOM_EPISODES, seed))

    def state(self) -> dict[str, Any]:
        if self._started and isinstance(self.env, AtariEnv):
            return self.env.state()
        return {"actions": np.array(self._actions, np.int32), "observation": np.asarray(self._observation)}

    def restore(self, state: dict[str, Any]) -> None:
        self.env, self._started, self._actions = self.make_env(), False, array("i")
        if isinstance(self.env, AtariEnv) and "ale" in state:
            self.reset()
            self.env.restore(state)
            self._length, self._total = state["length"], state["score"]
            return
        for action in np.asarray(state["actions"]).tolist():
            self.reset() if action == _RESET else self.step(action)
        if not np.array_equal(self._observation, state["observation"], equal_nan=True):
            raise ConfigError(
                "The environment did not repeat itself from the same seed and actions, so this run cannot continue "
                "exactly. Have it draw all random numbers from its np_random, or remove checkpoint.zip to start again."
            )
