"""Choosing the device, and setting torch up to be fast and repeatable on it."""

import ctypes
import os
import platform

import torch

from retune.config import AgentConfig
from retune.errors import ConfigError
from retune.machine import check_cuda, free_memory

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare(config: AgentConfig, needed: int) -> torch.device:
    """The device to train on. A run whose tensors need more bytes than it has free is refused before it starts."""
    device = choose(config.device)
    torch.set_num_threads(config.threads)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        free = torch.cuda.mem_get_info(device)[0]
    else:
        free = free_memory()
    if needed > free:
        raise ConfigError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory and {device} has {free / 1e9:,.1f} GB free. "
            "Lower replay_capacity, the batch or the network's size, or use a larger machine."
        )
    return device


def choose(name: str) -> torch.device:
    if name != "cpu":
        check_cuda()
    best = "cuda" if name == "auto" and torch.cuda.is_available() else "cpu"
    device = torch.device(best if name == "auto" else name)
    if device.type == "cpu":
        torch.set_flush_denormal(True)  # Adam's moments of dead units decay into denormals, which are slow
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages, if torch has made no tensor yet
        _keep_freed_memory()
        return device
    if (device.index or 0) >= torch.cuda.device_count():
        raise ConfigError(f"device: there is no {name} here ({torch.cuda.device_count()} GPUs). Did you mean cpu?")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    use_tf32(True)
    return torch.device("cuda", device.index or 0)


def use_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def _keep_freed_memory() -> None:
    """Have glibc reuse the large buffers of one update for the next, and not fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)


def describe(device: torch.device) -> dict[str, str | None]:
    """The device, for run.json."""
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "cuda": torch.version.cuda,
    }
