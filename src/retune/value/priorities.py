"""Sampling in proportion to priority, with static shapes and no read by the host."""

import math
from typing import Any

import torch
from torch import Tensor


class Priorities:
    """Priorities in a square: a draw finds its row by the rows' sums, and then its place in the row.

    The sums are taken anew for each batch, which costs less than keeping a tree and cannot drift.
    """

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._side = math.isqrt(capacity - 1) + 1
        self._values = torch.zeros(self._side**2, dtype=torch.float64, device=device)
        self._highest = torch.ones((), dtype=torch.float64, device=device)

    def add(self, index: int) -> None:
        """A new transition gets the highest priority seen."""
        self._values[index].copy_(self._highest)

    def sample(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """From draws [B, 2] in [0, 1) to indices [B] and their probabilities [B]."""
        square = self._values.view(self._side, self._side)
        totals = square.sum(1).cumsum(0)
        rows = torch.searchsorted(totals, uniform[:, 0] * totals[-1], right=True)
        within = square[rows].cumsum(1)
        indices = rows * self._side + torch.searchsorted(within, uniform[:, 1:] * within[:, -1:], right=True)[:, 0]
        return indices, self._values[indices] / totals[-1]

    def update(self, indices: Tensor, losses: Tensor) -> None:
        # A diverged run goes on for a few steps before it is noticed, and must not index out of bounds.
        priorities = (losses.nan_to_num(1.0, 1.0).double().clamp_(min=0) + 1e-10).sqrt_()
        self._values[indices] = priorities
        torch.maximum(self._highest, priorities.max(), out=self._highest)

    def state(self) -> dict[str, Any]:
        return {"values": self._values, "highest": self._highest}


def loss_weights(probabilities: Tensor) -> Tensor:
    """1 / √probability, as a share of the batch's largest. [B] to [B]."""
    weights = (probabilities + 1e-10).rsqrt_()
    return (weights / weights.max()).float()
