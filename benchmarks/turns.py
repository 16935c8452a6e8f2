"""Timing processes in short turns, so that whatever else the machine does slows them alike.

It needs only the standard library, since Dopamine's environment imports it too.
"""

import contextlib
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any

Worker = subprocess.Popen[str]


def speed(steps: Iterator[int], seconds: float) -> float:
    """Steps a second, from an iterator that works and then yields the count so far."""
    first = last = next(steps)
    started = time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        last = next(steps)
    return (last - first) / elapsed


def take_turns(training_steps: Callable[..., Iterator[int]]) -> None:
    """A worker. Each line of input gives seconds and parameters: train for that long, and print the speed."""
    current, steps = None, iter([0])
    for line in sys.stdin:
        seconds, parameters = json.loads(line)
        if parameters != current:
            current, steps = parameters, training_steps(**parameters)
        print("turn", speed(steps, seconds), flush=True)


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def start(*command: object) -> Worker:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(list(map(str, command)), text=True, **pipes)


def compare(sides: Sequence[tuple[Worker, dict[str, Any]]], seconds: float, rounds: int) -> list[float]:
    """The median speed of each worker with its parameters, after a round to warm up."""
    _, *results = [[_turn(worker, seconds, parameters) for worker, parameters in sides] for _ in range(rounds + 1)]
    return [median(turns) for turns in zip(*results, strict=True)]


def _turn(worker: Worker, seconds: float, parameters: dict[str, Any]) -> float:
    assert worker.stdin
    assert worker.stdout
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps([seconds, parameters]), file=worker.stdin, flush=True)
    said = ""
    for line in worker.stdout:
        if line.startswith("turn "):
            return float(line.split()[1])
        said += line
    sys.exit(f"{worker.args!r} failed:\n{said}")
