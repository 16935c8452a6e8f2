"""One game by a trained agent, kept for looking at. Imports no torch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recording:
    agent: str  # such as DTDA (4H)
    game: str
    trained_steps: int
    whose: str
    screens: np.ndarray  # [steps, 210, 160, 3]
    maps: np.ndarray  # [steps, heads, 40]
    what: np.ndarray  # [steps, heads, 40]: 1 where content drives a cell, 0 where position does
    counts: np.ndarray  # [steps]
    values: np.ndarray  # [steps]
    scores: np.ndarray  # [steps], so far

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def label(self) -> str:
        return f"{self.agent} in {self.game}, {self.whose}, trained for {self.trained_steps:,} steps"
