"""The run loop of TDA and DTDA."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from torch import Tensor

from retune.attention.agent import A2CAgent, build_network
from retune.attention.config import AttentionConfig
from retune.attention.play import learning_reward, open_console, play
from retune.emulator.console import random_play
from retune.emulator.frames import crop
from retune.runs.record import Episode
from retune.runs.trainer import Trainer

WINDOW = 50  # games in a point of the learning curve
GAME_PARTS = 10  # a snapshot counts heads in each tenth of a game


def histograms(counts: list[int], heads: int) -> list[list[int]]:
    """How often 1, 2, ... heads were used in each tenth of a game, [10, heads]."""
    parts = np.array_split(np.array(counts) - 1, GAME_PARTS)
    return [np.bincount(part, minlength=heads).tolist() for part in parts]


class AttentionTrainer(Trainer[AttentionConfig]):
    def __init__(self, config: AttentionConfig) -> None:
        super().__init__(config)
        self.consoles = [open_console(config, seed) for seed in self.seed("console").spawn(config.parallel_games)]
        self.agent = A2CAgent(config, self.consoles[0].num_actions, self.seed("weights"), self.device)
        self._r_tm1 = np.zeros(config.parallel_games, np.float32)
        self._a_tm1 = np.zeros(config.parallel_games, np.int64)
        self._head_counts = np.zeros(config.heads, np.int64)  # of this iteration's training steps
        self.record.extras = {"head_counts": [], "snapshots": []}

    def train(self) -> Iterator[int]:
        """Alternate rollouts and updates. Yields the steps so far, after each update and during snapshots."""
        while self.training:
            if self.step >= (len(self.record.scores) + 1) * self.config.steps_per_iteration:
                yield from self._end_iteration()
            else:
                self._rollout()
                if self.agent.diverged():
                    self.diverge(self.consoles[0])
            yield self.step

    def _observe(self) -> None:
        frames = np.stack([crop(console.screen) for console in self.consoles])
        self.agent.observe(frames, self._r_tm1, self._a_tm1, self.rng)

    def _rollout(self) -> None:
        config = self.config
        outcomes = np.zeros((config.rollout_steps, 3, config.parallel_games), np.float32)
        for t in range(config.rollout_steps):
            self._observe()
            self._a_tm1, counts = self.agent.act(t)
            self._head_counts += np.bincount(counts - 1, minlength=config.heads)
            self.step += config.parallel_games
            for game, console in enumerate(self.consoles):
                outcome = console.step(self._a_tm1[game])
                outcomes[t, :, game] = learning_reward(config, outcome.reward), outcome.game_over, outcome.cut
                if outcome.ended:
                    self.record.episodes.append(
                        Episode(len(self.record.scores), self.step, console.length, console.score)
                    )
                    console.reset()
            self._r_tm1 = outcomes[t, 0]
        self._observe()
        self.agent.learn(outcomes)

    def _end_iteration(self) -> Iterator[int]:
        """Nothing is recorded before the snapshot is over, so a run that stops in one plays it again."""
        config, record, iteration = self.config, self.record, len(self.record.scores)
        if config.agent == "dtda":
            full = (iteration + 1) % config.snapshot_period == 0
            count = config.snapshot_games if full else min(config.snapshot_games, 1)
            games = play(self.agent.network, config, count, self.seed(f"snapshot {iteration}"))
            try:
                while True:
                    next(games)
                    yield self.step
            except StopIteration as end:
                record.extras["snapshots"] += [
                    {"iteration": iteration, "score": score, "counts": histograms(counts, config.heads)}
                    for score, counts in end.value
                ]
        record.extras["head_counts"].append(self._head_counts.tolist())
        self._head_counts[:] = 0
        recent = record.episodes[-WINDOW:]
        record.scores.append(fmean(game.score for game in recent) if recent else None)

    def _test(self) -> Iterator[int]:
        config, count = self.config, self.config.eval_episodes
        if config.baselines:
            untrained = build_network(config, self.consoles[0].num_actions, self.seed("weights")).to(self.device)
            games = yield from play(untrained, config, count, self.seed("untrained"))
            seed = self.seed("random")
            self.record.extras["baselines"] = {
                "untrained": [score for score, _ in games],
                "random": random_play(open_console(config, seed.spawn(1)[0]), count, np.random.default_rng(seed)),
            }
        games = yield from play(self.agent.network, config, count, self.seed("evaluation"))
        self.record.evaluation = [score for score, _ in games]

    def weights(self) -> dict[str, Tensor]:
        return self.agent.network.state_dict()

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "consoles": [console.state() for console in self.consoles],
            "agent": self.agent.state(),
            "last_step": [self._r_tm1, self._a_tm1, self._head_counts],
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for console, saved in zip(self.consoles, state["consoles"], strict=True):
            console.restore(saved)
        self.agent.restore(state["agent"])
        self._r_tm1, self._a_tm1, self._head_counts = map(np.array, state["last_step"])
