"""How much room this machine has, and whether torch can use its GPUs. torch is imported only to ask that."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from retune.errors import ConfigError

RUNS_PER_GPU = 4  # enough to keep it busy while others start up, emulate or test
PROCESS_BYTES = 600_000_000  # Python, torch and a kernel, before any tensor
CUDA_PROCESS_BYTES = 2_000_000_000  # the same with CUDA's libraries loaded
CUDA_CONTEXT_BYTES = 1_000_000_000  # on the GPU, for each process that uses it
DRIVERS = Path("/dev/nvidiactl"), Path("/dev/kfd")  # NVIDIA's and ROCm's
CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Gpu(NamedTuple):
    name: str
    free_bytes: int


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders whose limits bind this process: its own cgroup and those above it, in version 2 or 1."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (CGROUPS / (controllers and controller) / folder for folder in (group, *group.parents))


def _numbers(folder: Path, *files: str) -> list[int]:
    """The numbers in a cgroup's files, or none if the files are absent or set no limit."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for file in files for word in (folder / file).read_text().split()]
        return numbers if min(numbers) >= 0 else []
    return []


def cores() -> int:
    """The cores that this process may use, within a container's CPU quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups("cpu"):
        if quota := _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            limits.append(max(quota[0] // quota[1], 1))
    return min(limits)


def free_memory() -> int:
    """The memory that is free, within the limit of a container or a Slurm job."""
    limits = [psutil.virtual_memory().available]
    versions = ("memory.max", "memory.current"), ("memory.limit_in_bytes", "memory.usage_in_bytes")
    for folder in _cgroups("memory"):
        if numbers := _numbers(folder, *versions[0]) or _numbers(folder, *versions[1]):
            stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            cached = sum(int(stat.get(f"total_{kind}", stat.get(kind, 0))) for kind in ("inactive_file", "active_file"))
            limits.append(numbers[0] - numbers[1] + cached)  # the system gives cached files up when asked
    return min(limits)


def _hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")


@cache
def _cards() -> list[list[str]]:
    """The name, compute capability and driver of each NVIDIA GPU here, whether or not torch can use it."""
    if _hidden() or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return [fields for line in lines if len(fields := line.split(", ")) == 3]


def _has_kernels(capability: tuple[int, int], built_for: list[str]) -> bool:
    """A binary serves later cards of its own major version, and PTX (`compute_`) serves every later card."""
    for architecture in built_for:
        kind, _, number = architecture.partition("_")
        major, minor = divmod(int(number.rstrip("af")), 10)
        if (major, minor) <= capability and (kind == "compute" or major == capability[0]):
            return True
    return False


def check_cuda() -> None:
    """Refuse to pass over an NVIDIA GPU that this build of torch, or this driver, cannot use."""
    import torch

    if torch.cuda.is_available():
        if torch.version.hip:  # ROCm, whose architectures have other names
            return
        capabilities = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
        built_for = torch.cuda.get_arch_list()
        unusable = [(index, own) for index, own in enumerate(capabilities) if not _has_kernels(own, built_for)]
        if not unusable:
            return
        index, (major, minor) = unusable[0]
        name, capability = torch.cuda.get_device_name(index), major + minor / 10
        cause = f"it has no kernels for compute capability {major}.{minor}"
    elif cards := _cards():
        name, capability = cards[0][0], float(cards[0][1])
        cause = f"it is built for CUDA {torch.version.cuda}, and the driver is {cards[0][2]}"
        if not torch.version.cuda:
            cause = "it is built without CUDA"
    else:
        return
    raise ConfigError(
        f"torch {torch.__version__} cannot use the {name} here: {cause}. {_remedy(capability, torch.__version__)}\n"
        "To train on the CPU, set device to cpu, or CUDA_VISIBLE_DEVICES to nothing."
    )


def _remedy(capability: float, version: str) -> str:
    """cu126 has kernels up to Hopper (9.0). cu130 has them from Turing (7.5) on, and needs driver 580."""
    new_driver = any(int(driver.partition(".")[0]) >= 580 for *_, driver in _cards())
    build, first = "cu130", "Install"
    if capability >= 10 and not new_driver:
        first = "This card needs driver 580 or later. With that, install"
    elif capability < 7.5 or not new_driver:
        build = "cu126"
    command = f"pip install --force-reinstall torch=={version.partition('+')[0]}"
    return f"{first} the {build} build:\n  {command} --index-url https://download.pytorch.org/whl/{build}"


@cache
def gpus() -> list[Gpu]:
    """The GPUs that torch can use. Another process asks, so that this one holds no CUDA context."""
    if _hidden() or not (_cards() or any(driver.exists() for driver in DRIVERS)):
        return []
    asked = subprocess.run([sys.executable, "-P", "-m", __name__], capture_output=True, text=True, check=False)
    if asked.returncode:
        raise ConfigError(asked.stderr.strip())
    return [Gpu(name, int(free)) for free, name in (line.split(" ", 1) for line in asked.stdout.splitlines())]


def _print_gpus() -> None:
    import torch

    try:
        check_cuda()
    except ConfigError as error:
        sys.exit(str(error))
    for index in range(torch.cuda.device_count()):
        print(torch.cuda.mem_get_info(index)[0], torch.cuda.get_device_name(index))


if __name__ == "__main__":
    _print_gpus()
