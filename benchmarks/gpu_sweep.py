"""Time a sweep of 100k runs that overlap on a GPU, and check its episodes against runs that have the GPU alone.

python benchmarks/gpu_sweep.py [SEEDS [STEPS_ALONE]]

The sweep has DER and DrQ(ε) in Asterix. Seed 0 of each then trains alone, to its end or for STEPS_ALONE.
"""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml
from training_speed import build, train

from retune.runs.folder import RunFolder

AGENTS = ("der", "drq_eps")
FIXED: dict[str, Any] = {"game": "Asterix", "eval_episodes": 0}


def time_sweep(seeds: int, runs: Path) -> None:
    file, grid = runs / "sweep.yaml", {"seed": list(range(seeds)), "agent": list(AGENTS)}
    file.write_text(yaml.safe_dump({"notebook": "train_value_agent", "fixed": FIXED, "grid": grid}))
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "retune", "sweep", file, "--runs", runs, "--overlap"], check=True)
    seconds, count = time.monotonic() - started, seeds * len(AGENTS)
    print(f"Overlapping: {count} runs in {seconds:.0f} s, or {3600 * count / seconds:.0f} an hour", flush=True)


def equals_alone(agent: str, steps: float, runs: Path) -> bool:
    run = build(agent, FIXED | {"seed": 0, "runs_dir": str(runs)})
    train(run, steps)
    alone, overlapping = run.history.episodes, RunFolder.of(run.config).record().episodes
    equal = bool(alone) and alone == overlapping[: len(alone)]
    print(f"{agent} alone: {run.step:,} steps in {run.seconds:.1f} s.", end=" ")
    print(f"Its {len(alone)} episodes {'equal' if equal else 'DIFFER FROM'} those of the sweep.", flush=True)
    return equal


def main(seeds: int = 8, steps_alone: float = math.inf) -> int:
    with tempfile.TemporaryDirectory() as runs:
        time_sweep(seeds, Path(runs))
        equal = [equals_alone(agent, steps_alone, Path(runs)) for agent in AGENTS]
    return not all(equal)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
