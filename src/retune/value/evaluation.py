"""The usual Atari-100k score: whole games with the noise off, played side by side."""

from collections.abc import Generator

import numpy as np
import torch

from retune.emulator.console import Console
from retune.emulator.frames import SIZE, STACK, push
from retune.value.augment import to_input
from retune.value.config import ValueConfig
from retune.value.network import QNetwork

EPSILON = 0.001
NOOPS = 30  # a game starts with fewer than this
_SIDE_BY_SIDE = 20


def open_console(config: ValueConfig, seed: np.random.SeedSequence) -> Console:
    return Console(
        config.game, seed, max_steps=config.max_episode_steps, stickiness=config.sticky_actions, stop_at_lost_life=True
    )


def evaluate(network: QNetwork, config: ValueConfig, seed: np.random.SeedSequence) -> Generator[int, None, list[float]]:
    """Yield the number of finished games at every step, and return their scores.

    Every game that is started is played to its end, so short games are not favoured.
    """
    rng, games = np.random.default_rng(seed), config.eval_episodes
    consoles = [open_console(config, child) for child in seed.spawn(min(games, _SIDE_BY_SIDE))]
    stacks = np.zeros((len(consoles), STACK, SIZE, SIZE), np.uint8)
    playing: list[int] = []
    scores: list[float] = []

    def start(slot: int) -> None:
        if len(scores) + len(playing) < games:
            consoles[slot].reset(noops=int(rng.integers(NOOPS)))
            push(stacks[slot], consoles[slot].screen, first=True)
            playing.append(slot)

    for slot in range(len(consoles)):
        start(slot)
    while playing:
        with torch.no_grad():
            states = to_input(torch.from_numpy(stacks[playing]).to(network.support.device))
            greedy = network.q_values(network(states)).argmax(1).tolist()
        for slot, action in zip(list(playing), greedy, strict=True):
            console = consoles[slot]
            outcome = console.step(int(rng.integers(console.num_actions)) if rng.random() < EPSILON else action)
            push(stacks[slot], console.screen, first=outcome.lost_life)
            if outcome.ended:
                scores.append(console.score)
                playing.remove(slot)
                start(slot)
        yield len(scores)
    return scores
