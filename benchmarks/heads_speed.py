"""What skipping DTDA's unused heads saves when it plays: milliseconds a step on one thread, by the count in use."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch

from retune.attention.config import AttentionConfig
from retune.attention.network import AttentionNetwork, Inputs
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
    prepare(config, needed=0)
    network = AttentionNetwork(config, 18).eval()
    print(f"{'games':>6}{'vision':>8}{'masked':>8}" + "".join(f"{f'{count} used':>8}" for count in (1, 2, 4, 8)))
    for games, repeats in ((1, 200), (16, 30)):
        frames, memory = torch.randint(256, (games, 206, 158), dtype=torch.uint8), network.empty_memory(games)
        using = [
            Inputs(frames, torch.zeros(games), torch.zeros(games).long(), torch.full((games,), n)) for n in (1, 2, 4, 8)
        ]
        works = [partial(network.vision, frames, *memory[:2]), partial(network, using[0], memory)]
        works += [partial(network, inputs, memory, skip_unused=True) for inputs in using]
        print(f"{games:6}" + "".join(f"{milliseconds(work, repeats):8.2f}" for work in works))


if __name__ == "__main__":
    main()
