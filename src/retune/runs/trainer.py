"""What the trainers of both families have in common."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from statistics import fmean
from typing import Any, Generic, TypeVar

import numpy as np
from torch import Tensor

from retune.compute.device import prepare
from retune.config import RunConfig
from retune.emulator.console import Console, random_play
from retune.games import RANDOM_AND_HUMAN
from retune.runs.record import Record

Config = TypeVar("Config", bound=RunConfig)
_RANDOM_GAMES = 30


class Trainer(ABC, Generic[Config]):
    """`train` and `evaluate` are generators. Wherever one yields, `state` is all that it takes to go on."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.device = prepare(config)
        self.rng = np.random.default_rng(self.seed("trainer"))
        self.record = Record()
        self.step = 0

    def seed(self, purpose: str) -> np.random.SeedSequence:
        """A stream of its own for each purpose, so that testing cannot disturb training."""
        return np.random.SeedSequence([zlib.crc32(purpose.encode()), self.config.seed])

    @property
    def training(self) -> bool:
        return len(self.record.scores) < self.config.iterations

    @property
    def finished(self) -> bool:
        return not self.training and len(self.record.evaluation) == self.config.eval_episodes

    @abstractmethod
    def train(self) -> Iterator[int]:
        """Train to the end of the schedule, yielding the agent steps so far."""

    def evaluate(self) -> Iterator[int]:
        """Play the test games, yielding how many are over."""
        if not self.finished:
            yield from self._test()

    @abstractmethod
    def _test(self) -> Iterator[int]: ...

    @abstractmethod
    def weights(self) -> dict[str, Tensor]:
        """The weights that play the test games."""

    def diverge(self, console: Console) -> None:
        """End the run, with the game's random score for all that is left of it."""
        config, record = self.config, self.record
        if config.game in RANDOM_AND_HUMAN:
            score = RANDOM_AND_HUMAN[config.game][0]
        else:
            score = fmean(random_play(console, _RANDOM_GAMES, self.rng))
        record.diverged_iteration = len(record.scores)
        record.scores += [score] * (config.iterations - len(record.scores))
        record.evaluation = [score] * config.eval_episodes

    def state(self) -> dict[str, Any]:
        """Refers to live tensors and lists: save it before the next step."""
        return {"step": self.step, "rng": self.rng.bit_generator.state, "record": vars(self.record)}

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.record = state["step"], Record.from_fields(state["record"])
        self.rng.bit_generator.state = state["rng"]
