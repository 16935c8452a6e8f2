"""`make bench`: what users do, in turns with a peer where there is one, and sorted by how far each is from its goal."""

import argparse
import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from command_speed import commands
from turns import Worker, compare, start

from retune import machine
from retune.sweeps.estimate import remember_speeds

HERE = Path(__file__).resolve().parent
VALUE, ATTENTION = ("der", "drq_eps"), ("tda", "dtda")
STUDY = [*({"batch_size": size} for size in (4, 8, 16, 64)), {}, {"update_period": 8}]
SHAPES = [
    {"conv_width": 0.25},
    {"conv_width": 2},
    {"dense_width": 128},
    {"conv_normalization": "layer"},
    {"dense_normalization": "layer"},
    {"game": "Qbert", "batch_size": 24, "update_period": 2, "dense_width": 300},  # which nothing was tuned to
]


class Training(NamedTuple):
    parameters: dict[str, Any]
    peer: str  # Dopamine, Stable-Baselines3, or else our own code with `instead`
    goal: float  # for our speed over the peer's
    instead: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        shown = {name: value for name, value in self.parameters.items() if value != "Asterix"}
        return ", ".join(
            str(value) if name in ("agent", "game") else f"{name} {value}" for name, value in shown.items()
        )


def trainings(dopamine: bool) -> Iterator[Training]:
    for agent in VALUE:
        for change in (*STUDY, *SHAPES):
            parameters = {"agent": agent, "game": "Asterix"} | change
            yield (
                Training(parameters, "Dopamine", 3)
                if dopamine
                else Training(parameters, "torch", 1, {"backend": "torch"})
            )
        for change in ({"batch_size": 4}, {}, {"conv_normalization": "layer"}, {"game": "CartPole-v1"}):
            yield Training({"agent": agent, "threads": 2} | change, "1 thread", 1, {"threads": 1})
    for game in ("CartPole-v1", "Acrobot-v1"):
        yield Training({"agent": "drq_eps", "game": game}, "Stable-Baselines3", 1.75)
    for game in ("CartPole-v1", "retune/Catch-v0"):
        yield Training({"agent": "der", "game": game}, "plain torch", 1, {"cuda_graphs": False, "backend": "torch"})
    for game in ("retune/Catch-v0", "MinAtar/Asterix-v1"):  # nothing was tuned to the second
        yield Training({"agent": "drq_eps", "game": game}, "plain torch", 1, {"cuda_graphs": False, "backend": "torch"})
    for agent in ATTENTION:
        yield Training({"agent": agent}, "two passes", 1.25, {"repeats_acting": True})
    yield Training({"agent": "dtda", "game": "MinAtar/Seaquest-v1"}, "two passes", 1.25, {"repeats_acting": True})
    yield Training({"agent": "dtda", "threads": 2}, "1 thread", 1, {"threads": 1})


@cache
def worker(python: str, script: str, cores: int, _side: str) -> Worker:
    """On Linux it is pinned to that many cores."""
    if not hasattr(os, "sched_setaffinity"):
        return start(python, HERE / script)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    started = start(python, HERE / script)
    os.sched_setaffinity(0, allowed)
    return started


def speeds(case: Training, options: argparse.Namespace) -> list[float]:
    cores, ours = case.parameters.get("threads", 1), case.parameters | {"device": "cpu"}
    peers = {
        "Dopamine": (options.dopamine, "dopamine_speed.py"),
        "Stable-Baselines3": (sys.executable, "baselines3_speed.py"),
    }
    own = sys.executable, "training_speed.py"
    theirs = case.parameters if case.instead is None else ours | case.instead
    sides = [(worker(*own, cores, "ours"), ours), (worker(*peers.get(case.peer, own), cores, "theirs"), theirs)]
    return compare(sides, options.seconds, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dopamine", metavar="PYTHON", help="the Python of an environment that has Dopamine")
    parser.add_argument("--only", default="", metavar="PATTERN", help="time only the cases whose names match")
    parser.add_argument("--seconds", type=float, default=1, help="for each turn")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each")
    if published := os.environ.get("RETUNE_PUBLISHED_DIR"):
        os.environ["RETUNE_PUBLISHED_DIR"] = str(Path(published).expanduser().resolve())  # the commands run elsewhere
    options, lines, defaults, study = parser.parse_args(), [], {}, []

    def note(gap: float, name: str, text: str) -> None:
        lines.append((gap, f"{gap:5.2f}  {name:66}{text}"))
        print(lines[-1][1], file=sys.stderr, flush=True)

    for case in trainings(bool(options.dopamine)):
        if re.search(options.only, case.name):
            ours, theirs = speeds(case, options)
            text = f"{ours:7.1f} steps/s, {ours / theirs:.2f} × {case.peer} ({theirs:.1f}); goal {case.goal} ×"
            note(case.goal * theirs / ours, case.name, text)
            change = {name: value for name, value in case.parameters.items() if name != "agent" and value != "Asterix"}
            study += [ours / theirs] * (case.peer == "Dopamine" and change in STUDY)
            defaults |= {} if change else {case.parameters["agent"]: ours}
    remember_speeds("cpu", defaults)

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, goal, measure in commands():
            if re.search(options.only, name):
                seconds, peak = measure()
                note(seconds / goal, name, f"{seconds:7.2f} s, {peak / 1e9:.1f} GB; goal {goal} s")

    print("The gap is how many times faster each case must get to reach its goal.")
    print(*(line for _, line in sorted(lines, reverse=True)), sep="\n")
    if study:
        print(f"Batches and periods: at least {min(study):.2f} × Dopamine, geometric mean {geometric_mean(study):.2f}.")
    if machine.gpus() and not options.only:
        gpu = start(sys.executable, HERE / "training_speed.py")
        on_gpu = {
            agent: compare([(gpu, {"agent": agent, "device": "cuda"})], 2, 5)[0] for agent in (*VALUE, *ATTENTION)
        }
        print("On the GPU:", ", ".join(f"{agent} {speed:,.0f} steps/s" for agent, speed in on_gpu.items()))
        remember_speeds("cuda", on_gpu)


if __name__ == "__main__":
    main()
