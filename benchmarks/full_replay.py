"""Speed, peak memory and the cost of a checkpoint, with an empty replay and with the replay of a run's end.

python benchmarks/full_replay.py 100k|40M
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from training_speed import build, train

from retune.runs import checkpoint


def main(regime: str) -> None:
    parameters = {"regime": regime, "device": "cpu", "min_replay_history": 20}
    run = build("der", parameters)

    def speed() -> str:
        train(run, run.step + 30)
        started = time.perf_counter()
        train(run, run.step + 100)
        return f"{100 / (time.perf_counter() - started):.1f} steps/s with {len(run.agent.replay):,} transitions"

    print(speed())
    frame = np.ones((84, 84), np.uint8)
    for _ in range(min(run.config.steps * 11 // 10, run.config.replay_capacity)):  # games overrun a little
        run.agent.replay.add(0, 0.0, frame, terminal=False, truncated=False)
    print(speed())
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        checkpoint.save(path := Path(scratch, "checkpoint.zip"), run.state())
        print(f"A checkpoint of {path.stat().st_size / 1e9:.1f} GB takes {time.perf_counter() - started:.1f} s")
        with checkpoint.load(path) as state:
            run.restore(state)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main(sys.argv[1])
