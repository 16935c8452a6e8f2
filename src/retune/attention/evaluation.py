"""Whole episodes by an agent that starts with an empty memory, samples its actions and does not learn."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from retune.attention.config import AttentionConfig
from retune.attention.network import AttentionNetwork, Inputs, Memory, Outputs, draw
from retune.environments.resumable import ResumableEnv

_SIDE_BY_SIDE = 50
_EPISODE_PARTS = 10  # head counts are kept for each tenth of an episode
_FILMED_EPISODES, _FILMED_STEPS = 8, 400  # of the frames that a blind agent is shown: at most 100 MB in Atari


@dataclass
class Episode:
    env: ResumableEnv
    frame: np.ndarray
    count: int  # the heads that this step uses
    film: Iterator[np.ndarray] | None = None  # what a blind agent is shown in place of `frame`
    drawn: list[int] = field(default_factory=list)  # the count that each step drew for the next
    reward: float = 0.0
    action: int = 0
    score: float = 0.0
    ended: bool = False

    def histograms(self, heads: int) -> list[list[int]]:
        """How often 1, 2, ... heads were drawn in each tenth of the episode, [10, heads]."""
        parts = np.array_split(np.array(self.drawn) - 1, _EPISODE_PARTS)
        return [np.bincount(part, minlength=heads).tolist() for part in parts]


class Decision(NamedTuple):
    episodes: list[Episode]  # those still going, whose environments show what the agent has just seen
    outputs: Outputs


@dataclass(frozen=True)
class Player:
    network: AttentionNetwork
    config: AttentionConfig
    env: ResumableEnv  # it plays in others of this kind
    tick: Callable[[], None] = lambda: None  # called at every step
    film: Sequence[np.ndarray] = ()  # if there is one, the agent is blind: it is shown these frames
    counts: np.ndarray | None = None  # each step's count is drawn from these, and not by the head policy
    masked: int | None = None  # a head, from 1, that is switched off
    skip_unused: bool = False  # a fast path, which reads the heads' weights and calls no hook of theirs

    def play(
        self, count: int, seed: np.random.SeedSequence, watch: Callable[[Decision], None] = lambda _: None
    ) -> list[Episode]:
        rng, played = np.random.default_rng(seed), list[Episode]()
        envs = [self.env.sibling(int(rng.integers(2**32))) for _ in range(min(count, _SIDE_BY_SIDE))]
        while len(played) < count:
            episodes = [self.begin(env, rng) for env in envs[: count - len(played)]]
            for decision in self.decisions(episodes, rng):
                watch(decision)
            played += episodes
        return played

    def returns(self, count: int, seed: np.random.SeedSequence) -> list[float]:
        return [episode.score for episode in self.play(count, seed)]

    def record_film(self, seed: np.random.SeedSequence) -> list[np.ndarray]:
        """The frames of a few episodes, one episode after another."""
        rng = np.random.default_rng(seed)
        episodes = [self.begin(self.env.sibling(int(rng.integers(2**32))), rng) for _ in range(_FILMED_EPISODES)]
        frames: dict[int, list[np.ndarray]] = {id(episode): [] for episode in episodes}
        for decision in itertools.islice(self.decisions(episodes, rng), _FILMED_STEPS):
            for episode in decision.episodes:
                frames[id(episode)].append(np.array(episode.frame))
        return list(itertools.chain(*frames.values()))

    def begin(self, env: ResumableEnv, rng: np.random.Generator) -> Episode:
        """No step has drawn the first one's count, so it uses every head.

        Episodes begin alike, so a film that ran from its start would show what is really there. It starts anywhere.
        """
        episode = Episode(env, env.reset()[0], self.config.heads)
        if self.film:
            episode.film = itertools.islice(itertools.cycle(self.film), int(rng.integers(len(self.film))), None)
        return episode

    def decisions(self, episodes: list[Episode], rng: np.random.Generator) -> Iterator[Decision]:
        """Play episodes side by side to their ends, yielding each decision before it is carried out."""
        network = self.network
        device, memory = network.device, network.empty_memory(len(episodes))
        while episodes:
            self.tick()
            gumbel = torch.from_numpy(rng.gumbel(size=(len(episodes), network.num_actions + self.config.heads)))
            with self._evaluating():
                outputs = network(_inputs(episodes, device), memory, skip_unused=self.skip_unused)
            actions, counts = draw(outputs, gumbel.float().to(device)).tolist()
            if self.counts is not None:
                counts = rng.choice(self.counts, len(episodes)).tolist()
            yield Decision(episodes, outputs)
            for episode, action, count in zip(episodes, actions, counts, strict=True):
                self._carry_out(episode, action, count)
            going = [index for index, episode in enumerate(episodes) if not episode.ended]
            memory = outputs.memory
            if len(going) < len(episodes):
                episodes, memory = [episodes[index] for index in going], Memory(*(part[going] for part in memory))

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """For one step at a time, since training may go on between two decisions."""
        training = self.network.training
        self.network.eval().heads.masked = self.masked
        try:
            with torch.no_grad():
                yield
        finally:
            self.network.train(training).heads.masked = None

    def _carry_out(self, episode: Episode, action: int, count: int) -> None:
        episode.action, episode.count = action, count
        episode.drawn.append(count)
        episode.frame, reward, *_, info = episode.env.step(action)
        episode.reward = min(max(reward, -1.0), 1.0) if self.config.reward_clipping else reward
        episode.ended = "episode" in info
        episode.score = info["episode"]["r"] if episode.ended else info.get("raw_return", 0.0)


def _inputs(episodes: list[Episode], device: torch.device) -> Inputs:
    frames = np.array([next(episode.film) if episode.film else episode.frame for episode in episodes])
    rewards = np.array([episode.reward for episode in episodes], np.float32)
    actions = np.array([episode.action for episode in episodes])
    counts = np.array([episode.count for episode in episodes])
    return Inputs(*(torch.from_numpy(part).to(device) for part in (frames, rewards, actions, counts)))
