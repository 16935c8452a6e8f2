"""Timing processes in short turns, so that whatever else the machine does slows them alike.

It needs only the standard library, since Dopamine's environment imports it too.
"""

import contextlib
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any


def speed(steps: Iterator[int], seconds: float) -> float:
    """Steps a second, from an iterator that works and then yields the count so far."""
    first = last = next(steps)
    started = time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        last = next(steps)
    return (last - first) / elapsed


def take_turns(steps: Iterator[int]) -> None:
    """For each line of input, work for that many seconds. Then print the speed, and the peak memory in bytes."""
    for line in sys.stdin:
        rate, peak = speed(steps, float(line)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print("turn", rate, peak * (1 if sys.platform == "darwin" else 1024), flush=True)


def compare(commands: Sequence[Sequence[str]], seconds: float, rounds: int) -> list[tuple[float, float]]:
    """The median speed and the peak memory of each command that takes turns, after a round to warm up."""
    with contextlib.ExitStack() as stack:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        processes = [stack.enter_context(subprocess.Popen(command, text=True, **pipes)) for command in commands]
        _, *results = [[_turn(process, seconds) for process in processes] for _ in range(rounds + 1)]
    return [(median(rate for rate, _ in turns), turns[-1][1]) for turns in zip(*results, strict=True)]


def _turn(process: subprocess.Popen[str], seconds: float) -> tuple[float, float]:
    assert process.stdin
    assert process.stdout
    with contextlib.suppress(BrokenPipeError):
        print(seconds, file=process.stdin, flush=True)
    said = ""
    for line in process.stdout:
        if line.startswith("turn "):
            _, rate, peak = line.split()
            return float(rate), float(peak)
        said += line
    sys.exit(f"{process.args!r} failed:\n{said}")
