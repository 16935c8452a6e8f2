"""The commands at the sizes that they promise: 50,000 runs, a file of 10 million rows, and 1,000 event files."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from retune.files import PARAMS
from retune.runs.description import Description, Result
from retune.runs.events import EventFile
from retune.sweeps.plan import plan


def timed(*arguments: object) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "retune", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    words = " ".join(getattr(word, "name", str(word)) for word in arguments)
    cost = f"{time.perf_counter() - started:6.1f} s {usage.ru_maxrss * 1024 / 1e9:5.2f} GB"
    print(f"{cost}  retune {words}{' FAILED' * bool(status)}", flush=True)


def make_runs(runs: Path) -> None:
    """The first 50,000 runs of Table 2's grid, with made-up scores."""
    rng = np.random.default_rng(0)
    for config in plan(PARAMS / "consistency" / "table-2.yaml", runs).configs[:50_000]:
        (folder := runs / config.name).mkdir(parents=True)
        (folder / "run.json").write_text(Description.of(config).model_dump_json())
        result = Result(scores=rng.random(config.iterations).tolist(), evaluation=[0.0] * 100, steps=1, seconds=1)
        (folder / "result.json").write_text(result.model_dump_json())
        for empty in ("episodes.csv.gz", "done"):
            (folder / empty).touch()


def make_events(logs: Path, runs: int) -> None:
    """Event files of 10,000 returns each. Writing one takes a second, so the runs are copies of it."""
    rng = np.random.default_rng(0)
    steps = rng.integers(10, 200, 10_000).cumsum().tolist()
    (first := logs.with_name(f"{logs.name}-first")).mkdir()
    EventFile(first).add({"step": step, "charts/episodic_return": rng.random()} for step in steps)
    for run in range(runs):
        shutil.copytree(first, logs / f"Task{run % 10}-v0" / f"lr={run // 10 % 5}" / f"seed{run // 50}")


def make_table(path: Path) -> None:
    """2 agents × 20 hyper-parameters × 5 values × 50 environments × 5 seeds × 200 iterations."""
    sizes = {"agent": 2, "hyperparameter": 20, "value": 5, "env": 50, "seed": 5, "iteration": 200}
    columns = dict(zip(sizes, np.indices(tuple(sizes.values()), np.int16).reshape(len(sizes), -1), strict=True))
    for name in ("agent", "hyperparameter", "env"):
        columns[name] = pa.array([f"{name}_{number}" for number in range(sizes[name])]).take(columns[name])
    steps = columns["iteration"].astype(int) * 1000
    pyarrow.csv.write_csv(
        pa.table(columns | {"step": steps, "return": np.random.default_rng(0).normal(size=len(steps))}), path
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        runs, table = Path(scratch, "runs"), Path(scratch, "ten-million.csv")
        timed("sweep", PARAMS / "consistency" / "study.yaml", "--dry-run", "--runs", runs)
        make_runs(runs)
        timed("status", "--runs", runs)
        timed("export", runs, "-o", Path(scratch, "runs.csv"))
        make_table(table)
        timed("thc", table)
        for count in (100, 1000):
            make_events(logs := Path(scratch, f"{count}-event-files"), count)
            timed("advise", logs)
