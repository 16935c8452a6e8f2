"""How much room this machine has. Imports no torch."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

PROCESS_BYTES = 600_000_000  # Python, torch and a kernel, before any tensor
CUDA_PROCESS_BYTES = 2_000_000_000  # the same with CUDA's libraries loaded
CUDA_CONTEXT_BYTES = 1_000_000_000  # on the GPU, for each process that uses it


class Gpu(NamedTuple):
    name: str
    free_bytes: int


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory() -> int:
    """The memory that is free, within the limit of a container or a Slurm job."""
    limits = [psutil.virtual_memory().available]
    membership = Path("/proc/self/cgroup")
    if membership.exists():
        group = Path("/sys/fs/cgroup", membership.read_text().rpartition("::/")[2].strip())
        files = [folder / "memory.max" for folder in (group, *group.parents)]
        limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min(limits)


@cache
def gpus() -> list[Gpu]:
    """The GPUs that torch can use. Another process asks, so that this one holds no CUDA context."""
    ask = (
        "import torch\n"
        "for i in range(torch.cuda.device_count()): print(torch.cuda.mem_get_info(i)[0], torch.cuda.get_device_name(i))"
    )
    if not Path("/dev/nvidiactl").exists() and not Path("/dev/dxg").exists():  # Linux, and WSL
        return []
    lines = subprocess.run([sys.executable, "-c", ask], capture_output=True, text=True, check=False).stdout
    return [Gpu(name, int(free)) for free, name in (line.split(" ", 1) for line in lines.splitlines())]
