"""The run loop of DER and DrQ(ε)."""

import copy
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from torch import Tensor

from retune.compute.tensors import fill
from retune.emulator.frames import SIZE, STACK, push
from retune.runs.record import Episode
from retune.runs.trainer import Trainer
from retune.value.agent import ValueAgent
from retune.value.config import ValueConfig
from retune.value.evaluation import evaluate, open_console

EPSILON_DECAY_STEPS = 5000
_DIVERGENCE_CHECK_STEPS = 100


def exploration(config: ValueConfig, step: int) -> float:
    """DER's ε is constant. DrQ(ε)'s is 1 until learning starts, and then falls in a line."""
    if config.agent == "der":
        return config.exploration_epsilon
    left = 1 - (step - config.min_replay_history) / EPSILON_DECAY_STEPS
    return config.exploration_epsilon + (1 - config.exploration_epsilon) * min(max(left, 0.0), 1.0)


class ValueTrainer(Trainer[ValueConfig]):
    def __init__(self, config: ValueConfig) -> None:
        super().__init__(config)
        self.console = open_console(config, self.seed("console"))
        self.agent = ValueAgent(config, self.console.num_actions, self.seed("weights"), self.device)
        self.scheduled_network = copy.deepcopy(self.agent.online)  # takes the weights of the last scheduled step
        self._stack = np.zeros((STACK, SIZE, SIZE), np.uint8)
        self._iteration_start = 0
        self._begin_life()

    def train(self) -> Iterator[int]:
        """Play whole games until every iteration has its steps. Yields the steps so far, after each one."""
        while self.training:
            ended = self._step()
            if (ended or self.step % _DIVERGENCE_CHECK_STEPS == 0) and self.agent.diverged():
                self.diverge(self.console)
            elif ended:
                self._end_game()
            yield self.step

    def _step(self) -> bool:
        config, agent = self.config, self.agent
        agent.reseed(int(self.rng.integers(2**63)))
        if self.rng.random() < exploration(config, self.step):
            action = int(self.rng.integers(self.console.num_actions))
        else:
            action = agent.act(self._stack)

        if self.step >= config.min_replay_history and len(agent.replay):
            if self.step % config.update_period == 0:
                agent.learn()
            if self.step % config.target_update_period == 0:
                agent.sync_target()

        outcome = self.console.step(action)
        self.step += 1
        if self.step == config.steps:
            fill(self.scheduled_network.state_dict(), agent.online.state_dict())
        reward = min(max(outcome.reward, -1.0), 1.0) if config.reward_clipping else outcome.reward
        push(self._stack, self.console.screen, first=False)
        agent.replay.add(
            action, reward, self._stack[-1], terminal=outcome.lost_life or outcome.game_over, cut=outcome.cut
        )
        if outcome.lost_life and not outcome.ended:
            self._begin_life()
        return outcome.ended

    def _begin_life(self) -> None:
        push(self._stack, self.console.screen, first=True)
        self.agent.replay.begin(self._stack[-1])

    def _end_game(self) -> None:
        record, iteration = self.record, len(self.record.scores)
        record.episodes.append(Episode(iteration, self.step, self.console.length, self.console.score))
        if self.step - self._iteration_start >= self.config.steps_per_iteration:
            record.scores.append(fmean(game.score for game in record.episodes if game.iteration == iteration))
            self._iteration_start = self.step
        self.console.reset()
        self._begin_life()

    def _test(self) -> Iterator[int]:
        self.record.evaluation = yield from evaluate(self.scheduled_network, self.config, self.seed("evaluation"))

    def weights(self) -> dict[str, Tensor]:
        return self.scheduled_network.state_dict()

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "console": self.console.state(),
            "agent": self.agent.state(),
            "scheduled_network": self.weights(),
            "stack": self._stack,
            "iteration_start": self._iteration_start,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.console.restore(state["console"])
        self.agent.restore(state["agent"])
        fill(self.weights(), state["scheduled_network"])
        self._stack, self._iteration_start = np.array(state["stack"]), state["iteration_start"]
