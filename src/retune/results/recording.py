"""One game by a trained agent, kept for looking at. Imports no torch."""

from dataclasses import dataclass

import numpy as np

from retune.attention.geometry import Sizes, sizes_in


@dataclass(frozen=True)
class Recording:
    agent: str  # such as DTDA (4H)
    game: str
    trained_steps: int
    whose: str
    screens: np.ndarray  # [steps, height, width, 3]
    maps: np.ndarray  # [steps, heads, cells]
    what: np.ndarray  # [steps, heads, cells]: 1 where content drives a cell, 0 where position does
    counts: np.ndarray  # [steps]
    values: np.ndarray  # [steps]
    scores: np.ndarray  # [steps], so far
    objects: tuple[str, ...] = ()  # in MinAtar, what each channel of the board shows

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def sizes(self) -> Sizes:
        return sizes_in(self.game)

    @property
    def label(self) -> str:
        return f"{self.agent} in {self.game}, {self.whose}, trained for {self.trained_steps:,} steps"
