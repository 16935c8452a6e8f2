"""An Atari game as a Gymnasium environment, with a state that can be saved and restored exactly."""

from collections.abc import Callable
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from retune.environments.frames import SCREEN, shrink
from retune.games import rom_ids


def open_emulator(game: str, seed: int) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", 0.0)  # ALE's saved state omits its last sticky action
    ale.loadROM(str(roms.get_rom_path(rom_ids()[game])))
    return ale


@cache
def minimal_actions(game: str) -> list[Action]:
    return open_emulator(game, 0).getMinimalActionSet()


class AtariEnv(gymnasium.Env[np.ndarray, int]):
    """An episode is a whole game, with all its lives. An observation is one grey frame, and a reward is unclipped.

    `info` has `lost_life`, and `raw_return`, the episode's score so far.
    With `noops`, an episode starts with fewer than that many no-ops of one frame each, drawn at random.
    With `lost_life_terminal`, `info["terminal"]` marks a lost life too, for a learner to end its returns there.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(
        self,
        game: str,
        *,
        observe: Callable[[np.ndarray], np.ndarray] = shrink,
        max_episode_steps: int = 27_000,
        sticky_actions: float = 0.0,
        noops: int = 0,
        frame_skip: int = 4,
        max_pool: bool = True,
        stop_at_lost_life: bool = False,
        lost_life_terminal: bool = False,
    ) -> None:
        self.game, self.max_episode_steps, self._observe, self._noops = game, max_episode_steps, observe, noops
        self._sticky_actions, self._frame_skip = sticky_actions, frame_skip
        self._max_pool, self._stop_at_lost_life = max_pool, stop_at_lost_life
        self._actions, self._lost_life_terminal = minimal_actions(game), lost_life_terminal
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.Box(0, 255, observe(np.zeros(SCREEN, np.uint8)).shape, np.uint8)
        self._ale: Any = None  # loaded by the first reset, which brings the seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options={"noops": 30}` sets this one episode's limit on no-ops."""
        super().reset(seed=seed)
        if seed is not None or self._ale is None:
            self._ale = open_emulator(self.game, int(self.np_random.integers(2**31)))
        self._ale.reset_game()
        noops = (options or {}).get("noops", self._noops)
        for _ in range(self.np_random.integers(noops) if noops else 0):
            self._ale.act(Action.NOOP)
            if self._ale.game_over():
                self._ale.reset_game()
        self._held, self._screen = Action.NOOP, self._ale.getScreenGrayscale()
        self._length, self._score = 0, 0.0
        return self._observe(self._screen), {"lost_life": False, "raw_return": 0.0}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward, lost_life = self._press(self._actions[action])
        self._length += 1
        self._score += reward
        terminated = self._ale.game_over()
        truncated = self._length >= self.max_episode_steps and not terminated
        info = {"lost_life": lost_life, "raw_return": self._score}
        if self._lost_life_terminal:
            info["terminal"] = terminated or lost_life
        return self._observe(self._screen), reward, terminated, truncated, info

    def _press(self, action: Action) -> tuple[float, bool]:
        ale, reward, earlier, lost_life = self._ale, 0.0, None, False
        for frame in range(self._frame_skip):
            if self._max_pool and frame and frame == self._frame_skip - 1:
                earlier = ale.getScreenGrayscale()
            if not self._sticky_actions or self.np_random.random() >= self._sticky_actions:
                self._held = action
            lives = ale.lives()
            reward += ale.act(self._held)
            lost_life |= ale.lives() < lives
            if ale.game_over() or (lost_life and self._stop_at_lost_life):
                break
        self._screen = ale.getScreenGrayscale()
        if earlier is not None:
            np.maximum(self._screen, earlier, out=self._screen)
        return reward, lost_life

    def render(self) -> Any:
        """The last frame as a person sees it, [height, width, 3]."""
        return self._ale.getScreenRGB()

    def state(self) -> dict[str, Any]:
        return {
            "ale": np.frombuffer(self._ale.cloneState(include_rng=True).serialize(), np.uint8),
            "rng": self.np_random.bit_generator.state,
            "held": self._held.value,
            "screen": self._screen,
            "length": self._length,
            "score": self._score,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Call it after a reset."""
        self._ale.restoreState(ALEState(np.asarray(state["ale"]).tobytes()))
        self.np_random.bit_generator.state = state["rng"]
        self._held, self._screen = Action(state["held"]), np.array(state["screen"])
        self._length, self._score = state["length"], state["score"]
