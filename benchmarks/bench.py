"""`make bench`: whole training for all four agents, on one pinned core and on a GPU where there is one."""

import argparse
import os
import sys
import timeit
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode
from training_speed import AGENTS, build, train
from turns import compare

from retune.sweeps.estimate import remember_speeds

HERE = Path(__file__).parent


def ours(agent: str, device: str) -> list[str]:
    """In a process of its own, so that its peak memory is its own too."""
    return [sys.executable, str(HERE / "training_speed.py"), agent, device]


def matmul_rate() -> float:
    """Floating-point operations a second in a large product, by the faster of torch's two libraries."""
    square, maps, filters = torch.rand(1024, 1024), torch.rand(16, 256, 16, 16), torch.rand(256, 256, 2, 2)
    maps, filters = (tensor.to(memory_format=torch.channels_last) for tensor in (maps, filters))
    products = (1024**3, lambda: square @ square), (16 * 15**2 * filters.numel(), lambda: torch.conv2d(maps, filters))
    return max(2 * terms / min(timeit.repeat(product, repeat=50, number=1)) for terms, product in products)


def operations_per_step(agent: str) -> float:
    """In the matrix products and convolutions, as torch does them without the compiled kernels."""
    value = (
        {"min_replay_history": 20, "exploration_epsilon": 0, "backend": "torch"} if agent in ("der", "drq_eps") else {}
    )
    run = build(agent, {"device": "cpu"} | value)
    first = train(run, 20)
    with FlopCounterMode(display=False) as counter:
        last = train(run, first + 1)
    return counter.get_total_flops() / (last - first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dopamine", metavar="PYTHON", help="the Python of an environment that has Dopamine")
    parser.add_argument("--seconds", type=float, default=2, help="for each turn")
    parser.add_argument("--rounds", type=int, default=15, help="turns for each")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    rate, speeds = matmul_rate(), {}
    print(f"One core multiplies matrices at {rate / 1e9:.0f} GFLOP/s. Medians of {options.rounds} turns:")
    print(f"{'agent':8}{'steps/s':>9}{'peak MB':>9}{'of that rate':>14}{'Dopamine':>10}{'ratio':>7}")
    for agent in AGENTS:
        commands = [ours(agent, "cpu")]
        if options.dopamine and agent in ("der", "drq_eps"):
            commands.append([options.dopamine, str(HERE / "dopamine_speed.py"), agent])
        (speeds[agent], memory), *theirs = compare(commands, options.seconds, options.rounds)
        share = speeds[agent] * operations_per_step(agent) / rate
        against = "".join(f"{speed:10.1f}{speeds[agent] / speed:7.2f}" for speed, _ in theirs)
        print(f"{agent:8}{speeds[agent]:9.1f}{memory / 1e6:9,.0f}{share:14.0%}{against}", flush=True)
    remember_speeds("cpu", speeds)

    if torch.cuda.is_available():
        speeds = {agent: compare([ours(agent, "cuda")], options.seconds, options.rounds)[0][0] for agent in AGENTS}
        print(torch.cuda.get_device_name(), *(f"{agent:8}{speed:9,.0f}" for agent, speed in speeds.items()), sep="\n")
        remember_speeds("cuda", speeds)


if __name__ == "__main__":
    main()
