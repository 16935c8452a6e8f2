"""`make bench`: whole training for all four agents, on one pinned core and on a GPU where there is one."""

import argparse
import os
import subprocess
import sys
import timeit
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode
from training_speed import AGENTS, build

from retune.sweeps.estimate import remember_speeds

HERE = Path(__file__).parent


def measure(python: str, script: str, *arguments: object) -> list[float]:
    """In a process of its own, so that its peak memory is its own too."""
    done = subprocess.run([python, HERE / script, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{script} failed:\n{done.stderr}")
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def matmul_rate() -> float:
    """Floating-point operations a second in a large product, by the faster of torch's two libraries."""
    square = torch.rand(1024, 1024)
    maps, filters = square.view(1, 32, 32, -1).permute(0, 3, 1, 2), square[..., None, None]
    products = (lambda: square @ square), (lambda: torch.conv2d(maps, filters))
    return 2 * 1024**3 / min(min(timeit.repeat(product, repeat=50, number=1)) for product in products)


@patch("retune.compiled.suits", lambda _: False)
def operations_per_step(agent: str) -> float:
    """In the matrix products and convolutions, as torch does them without the compiled kernels."""
    value = {"min_replay_history": 20, "exploration_epsilon": 0} if agent in ("der", "drq_eps") else {}
    trainer = build(agent, {"device": "cpu"} | value)
    steps = trainer.train()
    first = next(step for step in steps if step >= 20)
    with FlopCounterMode(display=False) as counter:
        last = next(steps)
    return counter.get_total_flops() / (last - first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dopamine", metavar="PYTHON", help="the Python of an environment that has Dopamine")
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="measurements of each, taken in turns")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    rate, speeds = matmul_rate(), {}
    print(f"One core multiplies matrices at {rate / 1e9:.0f} GFLOP/s. Medians of {options.rounds}:")
    print(f"{'agent':8}{'steps/s':>9}{'peak MB':>9}{'of that rate':>14}{'Dopamine':>10}{'ratio':>7}")
    for agent in AGENTS:
        ours, theirs = [], []
        for _ in range(options.rounds):
            ours.append(measure(sys.executable, "training_speed.py", agent, options.seconds, "cpu"))
            if options.dopamine and agent in ("der", "drq_eps"):
                theirs += measure(options.dopamine, "dopamine_speed.py", agent, options.seconds)
        speeds[agent], memory = map(median, zip(*ours, strict=True))
        share = speeds[agent] * operations_per_step(agent) / rate
        against = f"{median(theirs):10.1f}{speeds[agent] / median(theirs):7.2f}" if theirs else ""
        print(f"{agent:8}{speeds[agent]:9.1f}{memory / 1e6:9,.0f}{share:14.0%}{against}", flush=True)
    remember_speeds("cpu", speeds)

    if torch.cuda.is_available():
        speeds = {
            agent: measure(sys.executable, "training_speed.py", agent, options.seconds, "cuda")[0] for agent in AGENTS
        }
        print(torch.cuda.get_device_name(), *(f"{agent:8}{speed:9,.0f}" for agent, speed in speeds.items()), sep="\n")
        remember_speeds("cuda", speeds)


if __name__ == "__main__":
    main()
