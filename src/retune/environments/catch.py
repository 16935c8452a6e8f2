"""Catch (Mnih et al. 2014), a task from pixels that an agent learns in a few thousand steps."""

from typing import Any

import gymnasium
import numpy as np

ROWS, COLUMNS, BALLS = 10, 5, 10


class Catch(gymnasium.Env[np.ndarray, int]):
    """Ten balls fall in turn, and a paddle moves left, stays or moves right. A catch pays 1, and a miss -1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Discrete(3)  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.Box(0, 1, (ROWS, COLUMNS), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._balls, self._paddle = 0, COLUMNS // 2
        self._drop()
        return self._board(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._paddle, reward = min(max(self._paddle + action - 1, 0), COLUMNS - 1), 0.0
        self._row += 1
        if self._row == ROWS - 1:
            reward = 1.0 if self._paddle == self._column else -1.0
            self._drop()
        return self._board(), reward, self._balls > BALLS, False, {}

    def render(self) -> Any:
        return np.dstack([255 * self._board()] * 3)

    def _drop(self) -> None:
        self._row, self._column = 0, int(self.np_random.integers(COLUMNS))
        self._balls += 1

    def _board(self) -> np.ndarray:
        board = np.zeros((ROWS, COLUMNS), np.uint8)
        board[self._row, self._column] = board[-1, self._paddle] = 1
        return board
