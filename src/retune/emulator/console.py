"""One Atari console, stepped the way agents see it."""

from typing import Any, NamedTuple

import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from retune.games import rom_ids


class Outcome(NamedTuple):
    reward: float
    lost_life: bool
    game_over: bool
    cut: bool  # stopped at the step limit, which is not terminal

    @property
    def ended(self) -> bool:
        return self.game_over or self.cut


def open_emulator(game: str, seed: int) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", 0.0)  # ALE's saved state omits its last sticky action
    ale.loadROM(str(roms.get_rom_path(rom_ids()[game])))
    return ale


class Console:
    """Skips frames, pools the last two, applies sticky actions and keeps the game's length and raw score."""

    def __init__(
        self,
        game: str,
        seed: np.random.SeedSequence,
        *,
        max_steps: int = 27_000,
        stickiness: float = 0.0,
        frame_skip: int = 4,
        max_pool: bool = True,
        stop_at_lost_life: bool = False,
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._ale = open_emulator(game, int(self._rng.integers(2**31)))
        self._actions = self._ale.getMinimalActionSet()
        self._max_steps, self._stickiness, self._frame_skip = max_steps, stickiness, frame_skip
        self._max_pool, self._stop_at_lost_life = max_pool, stop_at_lost_life
        self.num_actions = len(self._actions)
        self.reset()

    def reset(self, noops: int = 0) -> None:
        """Begin a whole new game, with all its lives, and let `noops` uncounted steps go by."""
        self._ale.reset_game()
        self._held = Action.NOOP
        self.screen: np.ndarray = self._ale.getScreenGrayscale()
        self.length, self.score = 0, 0.0
        for _ in range(noops):
            self._press(Action.NOOP)
            if self._ale.game_over():
                self.reset()

    def step(self, action: int) -> Outcome:
        reward, lost_life = self._press(self._actions[action])
        self.length += 1
        self.score += reward
        game_over = self._ale.game_over()
        return Outcome(reward, lost_life, game_over, cut=self.length >= self._max_steps and not game_over)

    def _press(self, action: Action) -> tuple[float, bool]:
        ale, reward, earlier, lost_life = self._ale, 0.0, None, False
        for frame in range(self._frame_skip):
            if self._max_pool and frame and frame == self._frame_skip - 1:
                earlier = ale.getScreenGrayscale()
            if not self._stickiness or self._rng.random() >= self._stickiness:
                self._held = action
            lives = ale.lives()
            reward += ale.act(self._held)
            lost_life |= ale.lives() < lives
            if ale.game_over() or (lost_life and self._stop_at_lost_life):
                break
        self.screen = ale.getScreenGrayscale()
        if earlier is not None:
            np.maximum(self.screen, earlier, out=self.screen)
        return reward, lost_life

    def colour(self) -> np.ndarray:
        """The last frame as a person sees it, [height, width, 3]."""
        return self._ale.getScreenRGB()

    def state(self) -> dict[str, Any]:
        return {
            "ale": np.frombuffer(self._ale.cloneState(include_rng=True).serialize(), np.uint8),
            "rng": self._rng.bit_generator.state,
            "held": self._held.value,
            "screen": self.screen,
            "length": self.length,
            "score": self.score,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._ale.restoreState(ALEState(np.asarray(state["ale"]).tobytes()))
        self._rng.bit_generator.state = state["rng"]
        self._held, self.screen = Action(state["held"]), np.array(state["screen"])
        self.length, self.score = state["length"], state["score"]


def random_play(console: Console, games: int, rng: np.random.Generator) -> list[float]:
    """The scores of whole games of uniformly random actions."""
    scores = []
    for _ in range(games):
        console.reset()
        while not console.step(int(rng.integers(console.num_actions))).ended:
            pass
        scores.append(console.score)
    return scores
