"""Moving values into tensors that stay where they are, as a CUDA graph needs them to."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor


def upload(target: Tensor, values: np.ndarray) -> None:
    """Copy from the host without waiting for the device. `values` may be changed straight afterwards."""
    target.copy_(torch.from_numpy(values), non_blocking=True)


@torch.no_grad()
def copy_into(target: Any, source: Any) -> None:
    """Copy saved arrays into a tensor, or into a dict or list of them of the same shape."""
    if isinstance(target, Tensor):
        target.copy_(source if isinstance(source, Tensor) else torch.from_numpy(np.asarray(source)))
    elif isinstance(target, Mapping):
        for name, part in target.items():
            copy_into(part, source[name])
    else:
        for part, saved in zip(target, source, strict=True):
            copy_into(part, saved)


def norm(tensors: Sequence[Tensor]) -> Tensor:
    """The Euclidean norm of all of them together."""
    return torch.stack(torch._foreach_norm(list(tensors))).norm()


@contextmanager
def seeded(seed: np.random.SeedSequence) -> Iterator[None]:
    """Seed torch's CPU generator while weights are made, and leave the caller's as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(seed.generate_state(1)[0]))
        yield
