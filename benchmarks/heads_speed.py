"""What skipping DTDA's unused heads saves when it plays: milliseconds a step on one thread, by the count in use."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch

from retune.attention.agent import build_network
from retune.attention.config import AttentionConfig
from retune.attention.network import Inputs
from retune.compute.device import prepare


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * median(times)


@torch.no_grad()
def main() -> None:
    config = AttentionConfig.parse({"heads": 8, "device": "cpu"})
    prepare(config)
    network = build_network(config, 18, np.random.SeedSequence(0))
    print(f"{'games':>6}{'vision':>8}{'masked':>8}" + "".join(f"{f'{count} used':>8}" for count in (1, 2, 4, 8)))
    for games, repeats in ((1, 200), (16, 30)):
        frames = torch.randint(256, (1, games, 206, 158), dtype=torch.uint8)
        inputs, memory = (
            Inputs(frames, torch.zeros(1, games), torch.zeros(1, games).long()),
            network.empty_memory(games),
        )
        works = [partial(network.vision, frames, *memory[:2]), partial(network, inputs, torch.ones(1, games), memory)]
        works += [partial(network, inputs, torch.full((1, games), count), memory, lean=True) for count in (1, 2, 4, 8)]
        print(f"{games:6}" + "".join(f"{milliseconds(work, repeats):8.2f}" for work in works))


if __name__ == "__main__":
    main()
