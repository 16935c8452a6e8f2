"""A run's schedule and its record, in memory: what a training loop asks, and what it tells."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from retune.config import AgentConfig
from retune.errors import ConfigError
from retune.runs.record import Episode, Record

Tick = Callable[[], None]  # called at every step of evaluation, where the run may stop
_CHECK_STEPS = 100  # between two looks at the loss, each of which waits for a GPU
_MOST_POINTS = 500  # of the metrics, over the scheduled steps


class Part(Protocol):
    """Anything that a checkpoint keeps. A state is made of dicts, lists, numbers, text, arrays and tensors."""

    def state(self) -> dict[str, Any]: ...
    def restore(self, state: dict[str, Any]) -> None: ...


class Environment(Part, Protocol):
    @property
    def wrapped(self) -> bool: ...
    def random_score(self, seed: np.random.SeedSequence) -> float: ...
    def statistics(self) -> dict[str, Any]: ...
    def adopt(self, numbers: Mapping[str, Any]) -> None: ...


class Agent(Part, Protocol):
    step: int
    diverged: bool
    custom_network: bool
    kits_attributes: set[str]  # the others are a subclass's
    extras: dict[str, Any]

    def expect_own_code(self) -> None: ...
    def metrics(self) -> dict[str, float]: ...
    def end_iteration(self, iteration: int, tick: Tick) -> None: ...
    def evaluate(self, episodes: int | None = None, seed: int | None = None, tick: Tick = ...) -> list[float]: ...
    def weights(self) -> dict[str, Any]: ...
    def load_weights(self, weights: Mapping[str, Any] | None) -> None: ...
    def hardware(self) -> dict[str, Any]: ...


class Training:
    """Loop `while run.training()`, and pass each step's `info` to `run.record`.

    parts: further objects of yours with `state()` and `restore(state)`, to be kept in checkpoints.
    """

    def __init__(self, config: AgentConfig, env: Environment, agent: Agent, **parts: Part) -> None:
        if agent.step:
            raise ConfigError("This agent has trained already. Build a new one: a run restores it from its checkpoint.")
        if config.code:
            agent.expect_own_code()
        self.config, self.env, self.agent = config, env, agent
        self._parts = {"env": env, "agent": agent, **parts}
        self.history = Record()
        self.step, self.seconds = 0, 0.0
        self.episode_over = True  # of a single environment: whether the loop must reset it
        self.pause_at: float = math.inf  # a step at which the loop ends early, for tests and benchmarks
        self._iteration_start, self._clock = 0, 0.0
        self._ended: list[Episode] = []
        self._logged: defaultdict[str, list[float]] = defaultdict(list)
        self._last_point = (0, 0.0)  # its step and its seconds
        self._mark_time()

    @property
    def trained(self) -> bool:
        return len(self.history.scores) == self.config.iterations

    @property
    def finished(self) -> bool:
        return self.trained and len(self.history.evaluation) == self.config.eval_episodes

    @property
    def progress(self) -> float:
        """From 0 to 1. An iteration that has its steps is held at nine tenths until its last episode ends."""
        within = min((self.step - self._iteration_start) / self.config.steps_per_iteration, 1.0)
        share = 1.0 if self.config.score_window else 0.9
        return min((len(self.history.scores) + share * within) / self.config.iterations, 1.0)

    @property
    def overrunning(self) -> bool:
        """Whether the iteration has its steps, and goes on only because its last episode does."""
        return not self.config.score_window and self.step - self._iteration_start >= self.config.steps_per_iteration

    def training(self) -> bool:
        """Whether to go on. Here, between two steps, the run scores its iterations and saves its checkpoints."""
        if not self.trained:
            self._account()
        self.tick()
        return not self.trained and self.step < self.pause_at

    def record(self, *infos: Mapping[str, Any]) -> None:
        """Count one step of each environment, and note the episodes that have ended."""
        self.step += len(infos)
        ended = [info["episode"] for info in infos if "episode" in info]
        self._ended += [Episode(len(self.history.scores), self.step, end["l"], float(end["r"])) for end in ended]
        self.episode_over = bool(ended)

    def log(self, **metrics: float) -> None:
        """Add numbers of your own to the metrics. Each point of their curves is the mean since the last."""
        for name, number in metrics.items():
            self._logged[name].append(float(number))

    def evaluate(self) -> None:
        """Play the evaluation episodes, unless the run has them already."""
        if not self.trained:
            raise ConfigError(
                f"Training stopped at step {self.step:,}, before its end, so there is nothing to evaluate."
            )
        if not self.finished:
            self.history.evaluation = self.agent.evaluate(tick=self.tick)

    def tick(self) -> None:
        """A point at which the state is whole."""
        now = time.monotonic()
        self.seconds += now - self._clock
        self._clock = now

    def _mark_time(self) -> None:
        self._clock, self._checked_at = time.monotonic(), self.step

    def _account(self) -> None:
        config, history = self.config, self.history
        iteration = len(history.scores)
        if config.score_window:
            over = self.step >= (iteration + 1) * config.steps_per_iteration
        else:  # an iteration plays whole episodes until it has its steps
            over = bool(self._ended) and self.overrunning
        if over or self._ended or self.step // _CHECK_STEPS > self._checked_at // _CHECK_STEPS:
            self._checked_at, metrics = self.step, self.agent.metrics()
            if self.agent.diverged:
                return self._diverge()
            self.log(**metrics)
            for episode in self._ended:
                self.log(episode_return=episode.score)
            history.episodes += self._ended
            self._ended = []
            if over or self.step - self._last_point[0] >= max(_CHECK_STEPS, config.steps // _MOST_POINTS):
                self._add_point()
        if over:
            self._end_iteration(iteration)
        return None

    def _add_point(self) -> None:
        (step, seconds), self._last_point = self._last_point, (self.step, self.seconds)
        if self.step > step and self.seconds > seconds:
            self.log(steps_per_second=(self.step - step) / (self.seconds - seconds))
        means = {name: float(f"{fmean(numbers):.5g}") for name, numbers in self._logged.items()}
        self.history.metrics.append({"step": self.step} | means)
        self._logged.clear()

    def _end_iteration(self, iteration: int) -> None:
        """The agent's turn comes first, so that a run which stops during it comes back here."""
        self.agent.end_iteration(iteration, self.tick)
        episodes, window = self.history.episodes, self.config.score_window
        counted = episodes[-window:] if window else [episode for episode in episodes if episode.iteration == iteration]
        self.history.scores.append(fmean(episode.score for episode in counted) if counted else None)
        self._iteration_start = self.step

    def _diverge(self) -> None:
        """End the run, with the score of random play for all that is left of it."""
        config, history = self.config, self.history
        score = self.env.random_score(config.seed_for("random"))
        history.diverged_iteration, self._ended = len(history.scores), []
        history.scores += [score] * (config.iterations - len(history.scores))
        history.evaluation = [score] * config.eval_episodes

    def state(self) -> dict[str, Any]:
        """Refers to live tensors and lists: save it before the next step."""
        return {
            "step": self.step,
            "record": vars(self.history),
            "iteration_start": self._iteration_start,
            "episode_over": self.episode_over,
            "seconds": self.seconds,
            "logged": self._logged,
            "last_point": self._last_point,
            "parts": {name: part.state() for name, part in self._parts.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.restore(state["parts"][name])
        self.step, self.history, self.seconds = state["step"], Record.from_fields(state["record"]), state["seconds"]
        self._iteration_start, self.episode_over = state["iteration_start"], state["episode_over"]
        self._logged, self._last_point = defaultdict(list, state["logged"]), state["last_point"]
        self._mark_time()
