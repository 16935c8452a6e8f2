"""What a sweep will cost, and how many of its runs this machine has room for at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from retune import machine
from retune.config import AgentConfig, RunConfig
from retune.files import cache_dir, read_json, write_json
from retune.runs.folder import RunFolder

# Agent steps a second with default settings, as docs/performance.md has them. `make bench` replaces them.
_REFERENCE_SPEEDS = {
    "cpu": {"der": 26.0, "drq_eps": 34.9, "tda": 291.0, "dtda": 327.0},
    "cuda": {"der": 910.0, "drq_eps": 1330.0, "tda": 2521.0, "dtda": 2182.0},
}
_MOST_OVERLAPPING = 8  # runs on one GPU
_OVERLAP_GAIN = 2.3  # what they get done, as a multiple of one run alone
_START_SECONDS = 2.0  # papermill and a kernel
_FINISHED_BYTES = 60_000  # the notebook and the small files


@dataclass(frozen=True)
class Estimate:
    workers: int
    hardware: str
    seconds: float
    overrun_seconds: float  # more, if every iteration ends with the longest episode that there can be
    memory_bytes: int  # of the largest run
    disk_bytes: int  # when all have finished
    checkpoint_bytes: int  # more, while they run

    def __str__(self) -> str:
        expected = duration(self.seconds)
        if self.overrun_seconds > self.seconds / 10:
            expected += f" ({duration(self.seconds + self.overrun_seconds)} if episodes last to their limit)"
        return (
            f"Expected: {expected} with {self.workers} at once on {self.hardware}; "
            f"up to {size(self.memory_bytes)} of memory for a run; "
            f"{size(self.disk_bytes)} of disk, and up to {size(self.checkpoint_bytes)} more for checkpoints."
        )


def remember_speeds(kind: str, speeds: dict[str, float]) -> None:
    """Have later estimates use what a benchmark measured on this machine."""
    write_json(cache_dir() / f"speeds-{kind}.json", _speeds(kind) | speeds)


@cache
def _speeds(kind: str) -> dict[str, float]:
    measured = cache_dir() / f"speeds-{kind}.json"
    return _REFERENCE_SPEEDS[kind] | (read_json(measured) if measured.exists() else {})


def seconds(config: RunConfig, kind: str) -> tuple[float, float]:
    """A run's time alone on a core (`cpu`) or a GPU (`cuda`), and the most that long episodes can add to it."""
    cost = config.expected
    speed = _speeds(kind)[config.agent] if isinstance(config, AgentConfig) else 1
    each = (max(cost.step_time, 1) if kind == "cuda" else cost.step_time) / speed  # a small network leaves a GPU idle
    return cost.steps * each, cost.overrun * each


def share_left(config: RunConfig) -> float:
    """1 for a run that has not begun, and 0.25 for one that was stopped three quarters of the way through."""
    return 1 - RunFolder.of(config).progress()


def device_kind(config: RunConfig) -> str:
    return "cuda" if config.values.get("device") != "cpu" and machine.gpus() else "cpu"


def threads(config: RunConfig) -> int:
    return config.threads if isinstance(config, AgentConfig) else 1


def room(configs: Sequence[RunConfig], *, overlap: bool = False) -> int:
    """How many of these runs fit at once, by cores, memory and GPU memory."""
    tensors = max(config.expected.memory_bytes for config in configs)
    limits = [len(configs), machine.cores() // max(map(threads, configs))]
    kinds = set(map(device_kind, configs))
    if "cuda" in kinds:
        each = tensors * 3 // 2 + machine.CUDA_CONTEXT_BYTES
        most = _MOST_OVERLAPPING if overlap else machine.RUNS_PER_GPU
        limits.append(sum(min(most, max(gpu.free_bytes // each, 1)) for gpu in machine.gpus()))
        limits.append(machine.free_memory() // machine.CUDA_PROCESS_BYTES)
    if "cpu" in kinds:
        limits.append(machine.free_memory() // (tensors + machine.PROCESS_BYTES))
    return max(1, min(limits))


def estimate(
    configs: Sequence[RunConfig], workers: int, *, gpus_each: int | None = None, overlap: bool = False
) -> Estimate:
    """For this machine, or for cluster workers with `gpus_each` GPUs of their own."""
    if gpus_each is None:
        kind = device_kind(configs[0])
        gpu_lanes = len(machine.gpus()) * (_OVERLAP_GAIN if overlap else 1)  # runs share a GPU's time
        lanes = min(workers, gpu_lanes if kind == "cuda" else machine.cores())
    else:
        kind, lanes = "cuda" if gpus_each else "cpu", workers * max(gpus_each, 1)
    times, overruns = zip(*(seconds(config, kind) for config in configs), strict=True)
    left = [time * share_left(config) for time, config in zip(times, configs, strict=True)]
    costs = [config.expected for config in configs]
    return Estimate(
        workers,
        "GPU" if kind == "cuda" else "CPU",
        max(sum(left) / lanes, *left) + _START_SECONDS * -(-len(configs) // workers),
        max(sum(overruns) / lanes, *overruns),
        max(cost.memory_bytes for cost in costs) + machine.PROCESS_BYTES,
        sum(_FINISHED_BYTES + cost.stored_bytes for cost in costs),
        (workers + 1) * max(cost.checkpoint_bytes for cost in costs),
    )


def duration(span: float) -> str:
    for unit, length in (("years", 365 * 86_400), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if span >= 2 * length:
            return f"{span / length:,.1f} {unit}"
    return f"{span:.0f} seconds"


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
