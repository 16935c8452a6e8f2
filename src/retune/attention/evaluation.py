"""Whole episodes by an agent that starts with an empty memory, samples its actions and does not learn."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from retune.attention.config import AttentionConfig
from retune.attention.network import AttentionNetwork, Inputs, Memory, Outputs, draw
from retune.environments.resumable import ResumableEnv

_SIDE_BY_SIDE = 50
_EPISODE_PARTS = 10  # a snapshot counts heads in each tenth of an episode


@dataclass
class Episode:
    env: ResumableEnv
    frame: np.ndarray
    next_count: int
    counts: list[int] = field(default_factory=list)  # the heads used at each step
    reward: float = 0.0
    action: int = 0
    score: float = 0.0
    ended: bool = False

    def histograms(self, heads: int) -> list[list[int]]:
        """How often 1, 2, ... heads were used in each tenth of the episode, [10, heads]."""
        parts = np.array_split(np.array(self.counts) - 1, _EPISODE_PARTS)
        return [np.bincount(part, minlength=heads).tolist() for part in parts]


class Decision(NamedTuple):
    episodes: list[Episode]  # those still going, whose environments show what the agent has just seen
    outputs: Outputs


def decisions(
    network: AttentionNetwork, config: AttentionConfig, episodes: list[Episode], rng: np.random.Generator
) -> Iterator[Decision]:
    """Play episodes side by side to their ends, yielding each decision before it is carried out."""
    network = copy.deepcopy(network).eval()  # on running statistics, while the original stays as it is
    device, memory = network.device, network.empty_memory(len(episodes))
    while episodes:
        seen = zip(*((e.frame, np.float32(e.reward), e.action, e.next_count) for e in episodes), strict=True)
        inputs = Inputs(*(torch.from_numpy(np.array(part)).to(device) for part in seen))
        gumbel = torch.from_numpy(rng.gumbel(size=(len(episodes), network.num_actions + config.heads))).float()
        with torch.no_grad():  # on a GPU, the launches that skipping heads adds cost more than the heads do
            outputs = network(inputs, memory, skip_unused=device.type == "cpu")
        for episode, (action, count) in zip(episodes, draw(outputs, gumbel.to(device)).T.tolist(), strict=True):
            episode.counts.append(episode.next_count)
            episode.action, episode.next_count = action, count
        yield Decision(episodes, outputs)
        for episode in episodes:
            episode.frame, reward, *_, info = episode.env.step(episode.action)
            episode.reward = min(max(reward, -1.0), 1.0) if config.reward_clipping else reward
            episode.ended = "episode" in info
            episode.score = info["episode"]["r"] if episode.ended else info.get("raw_return", 0.0)
        going = [index for index, episode in enumerate(episodes) if not episode.ended]
        memory = outputs.memory if len(going) == len(episodes) else Memory(*(part[going] for part in outputs.memory))
        episodes = [episodes[index] for index in going]


def begin(env: ResumableEnv, config: AttentionConfig) -> Episode:
    """No step has drawn the first one's count, so it uses every head."""
    return Episode(env, env.reset()[0], config.heads)


def play(
    network: AttentionNetwork,
    config: AttentionConfig,
    like: ResumableEnv,
    count: int,
    seed: np.random.SeedSequence,
    tick: Callable[[], None],
) -> list[Episode]:
    rng, played = np.random.default_rng(seed), list[Episode]()
    envs = [like.sibling(int(rng.integers(2**32))) for _ in range(min(count, _SIDE_BY_SIDE))]
    while len(played) < count:
        episodes = [begin(env, config) for env in envs[: count - len(played)]]
        for _ in decisions(network, config, episodes, rng):
            tick()
        played += episodes
    return played
