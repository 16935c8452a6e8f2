"""Whole games by a trained agent, which starts with an empty memory and samples its actions."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from retune.attention.config import AttentionConfig
from retune.attention.network import AttentionNetwork, Inputs, Memory, Outputs
from retune.emulator.console import Console
from retune.emulator.frames import crop

_SIDE_BY_SIDE = 50


@dataclass
class Game:
    console: Console
    counts: list[int]  # the heads used at each step
    reward: float = 0.0
    action: int = 0
    ended: bool = False


class Decision(NamedTuple):
    games: list[Game]  # those still going, whose consoles show what the agent has just seen
    outputs: Outputs


def open_console(config: AttentionConfig, seed: np.random.SeedSequence) -> Console:
    return Console(
        config.game,
        seed,
        max_steps=config.max_episode_steps,
        stickiness=config.sticky_actions,
        frame_skip=config.frame_skip,
        max_pool=config.max_pool,
    )


def learning_reward(config: AttentionConfig, reward: float) -> float:
    return min(max(reward, -1.0), 1.0) if config.reward_clipping else reward


def decisions(
    network: AttentionNetwork, config: AttentionConfig, games: list[Game], rng: np.random.Generator
) -> Iterator[Decision]:
    """Play games side by side to their ends, yielding each decision before it is carried out."""
    device, memory = network.device, network.empty_memory(len(games))
    while games:
        inputs = Inputs(
            torch.from_numpy(np.stack([crop(game.console.screen) for game in games])[None]).to(device),
            torch.tensor([[game.reward for game in games]], device=device),
            torch.tensor([[game.action for game in games]], device=device),
        )
        gumbel = torch.from_numpy(rng.gumbel(size=(len(games), network.num_actions + config.heads))).float()
        with torch.no_grad():  # on a GPU, the launches that skipping heads adds cost more than the heads do
            chosen, outputs = network.step(inputs, memory, gumbel.to(device), lean=device.type == "cpu")
        for game, (action, count) in zip(games, chosen.T.tolist(), strict=True):
            game.action = action
            game.counts.append(count)
        yield Decision(games, outputs)
        for game in games:
            outcome = game.console.step(game.action)
            game.reward, game.ended = learning_reward(config, outcome.reward), outcome.ended
        going = [index for index, game in enumerate(games) if not game.ended]
        memory = outputs.memory if len(going) == len(games) else Memory(*(part[going] for part in outputs.memory))
        games = [games[index] for index in going]


def play(
    network: AttentionNetwork, config: AttentionConfig, count: int, seed: np.random.SeedSequence
) -> Generator[int, None, list[tuple[float, list[int]]]]:
    """Yield the number of finished games at every step, and return each game's score and head counts."""
    rng = np.random.default_rng(seed)
    consoles = [open_console(config, child) for child in seed.spawn(min(count, _SIDE_BY_SIDE))]
    results: list[tuple[float, list[int]]] = []
    while len(results) < count:
        games = [Game(console, []) for console in consoles[: count - len(results)]]
        for decision in decisions(network, config, games, rng):
            yield len(results) + len(games) - len(decision.games)
        for game in games:
            results.append((game.console.score, game.counts))
            game.console.reset()
    return results
