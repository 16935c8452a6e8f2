"""Evaluation: whole episodes that are almost greedy, with the noise off, played side by side."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from retune.environments.atari import AtariEnv
from retune.environments.resumable import ResumableEnv
from retune.value.augment import push
from retune.value.observations import Observations

EPSILON = 0.001
NOOPS = 30  # an Atari episode starts with fewer no-ops than this, of one frame each
_SIDE_BY_SIDE = 20


def play(
    greedy: Callable[[np.ndarray], list[int]],
    like: ResumableEnv,
    kind: Observations,
    episodes: int,
    seed: np.random.SeedSequence,
) -> Iterator[tuple[ResumableEnv, dict[str, Any]]]:
    """Yield the environment and its `info` after every step. `greedy` chooses the actions for a batch of stacks.

    Every episode that is started is played to its end, so short ones are not favoured.
    """
    rng, actions = np.random.default_rng(seed), like.action_space
    envs = [like.sibling(int(rng.integers(2**32))) for _ in range(min(episodes, _SIDE_BY_SIDE))]
    options = {"noops": NOOPS} if isinstance(like.unwrapped, AtariEnv) else None
    stacks = np.zeros((len(envs), kind.stack, *kind.shape), kind.dtype)
    playing: list[int] = []

    def start(slot: int) -> None:
        push(stacks[slot], envs[slot].reset(options=options)[0], first=True)
        playing.append(slot)

    for slot in range(len(envs)):
        start(slot)
    waiting = episodes - len(envs)
    while playing:
        for slot, best in zip(list(playing), greedy(stacks[playing]), strict=True):
            action = int(actions.start + rng.integers(actions.n)) if rng.random() < EPSILON else best  # type: ignore[attr-defined]
            observation, *_, info = envs[slot].step(action)
            push(stacks[slot], observation, first=info.get("lost_life", False))
            yield envs[slot], info
            if "episode" in info:
                playing.remove(slot)
                if waiting:
                    waiting -= 1
                    start(slot)
