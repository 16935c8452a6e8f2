"""The replay: each frame once, and n-step transitions that point at frames."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from retune.compute.tensors import copy_into, upload
from retune.value.observations import ATARI, Observations
from retune.value.priorities import Priorities, loss_weights

_BLANK = 0  # the slot of the all-zero frame that pads the start of a life
_PIECE = 4096  # frames that are saved or loaded at a time, so that the replay is never in memory twice


class Batch(NamedTuple):
    stacks: Tensor  # [2B, stack, *observation]: the states, and then the next states
    a_tm1: Tensor  # [B]
    r_t: Tensor  # [B], the discounted sum of up to n rewards
    discount_t: Tensor  # [B], γ to the power of those steps, or 0 after a terminal one


class Replay:
    """Lives on the device. The host only keeps the last n steps, until their returns are known.

    Pages that were never written cost nothing on a CPU, so the memory in use grows as the replay fills.
    """

    def __init__(
        self,
        capacity: int,
        horizon: int,
        discount: float,
        *,
        observations: Observations = ATARI,
        shortest_truncation: int,
        prioritised: bool,
        device: torch.device,
    ) -> None:
        self.capacity, self._horizon, self._discount = capacity, horizon, discount
        self._depth, dtype = observations.stack, getattr(torch, np.dtype(observations.dtype).name)
        # A frame for each step in the replay or waiting for it, one more for each truncation, and the oldest stack.
        steps = capacity + horizon
        self._slots = steps + steps // shortest_truncation + 2 * self._depth
        self._frames = torch.empty((1 + self._slots, *observations.shape), dtype=dtype, device=device)
        self._frames[_BLANK] = 0
        self._rows = torch.empty((capacity, 2 * self._depth + 3), dtype=torch.float64, device=device)
        self._size = torch.zeros((), dtype=torch.float64, device=device)
        self.priorities = Priorities(capacity, device) if prioritised else None
        self._frames_added = self._rows_added = 0
        self._stack = [_BLANK] * self._depth
        self._waiting: list[tuple[list[int], int, float]] = []  # stack, action, reward

    def __len__(self) -> int:
        return min(self._rows_added, self.capacity)

    def begin(self, frame: np.ndarray) -> None:
        """Start a life with its first frame. The last life must have ended, by a terminal step or a truncation."""
        self._stack = [_BLANK] * self._depth
        self._push(frame)

    def add(self, action: int, reward: float, frame: np.ndarray, *, terminal: bool, truncated: bool) -> None:
        """Record a step and the frame that followed it."""
        self._waiting.append((self._stack, action, reward))
        if not terminal:
            self._push(frame)
        while self._waiting and (terminal or truncated or len(self._waiting) == self._horizon):
            self._store_oldest(terminal)

    def _push(self, frame: np.ndarray) -> None:
        slot = 1 + self._frames_added % self._slots
        upload(self._frames[slot], frame)
        self._frames_added += 1
        self._stack = [*self._stack[1:], slot]

    def _store_oldest(self, terminal: bool) -> None:
        total = sum(reward * self._discount**age for age, (_, _, reward) in enumerate(self._waiting))
        discount = 0.0 if terminal else self._discount ** len(self._waiting)
        stack, action, _ = self._waiting.pop(0)
        index = self._rows_added % self.capacity
        upload(self._rows[index], np.array([*stack, *self._stack, action, total, discount]))
        self._rows_added += 1
        self._size.fill_(len(self))
        if self.priorities:
            self.priorities.add(index)

    def sample(self, uniform: Tensor) -> tuple[Tensor, Tensor | None]:
        """From draws [B, 2] in [0, 1) to indices [B] and, if prioritised, their loss weights [B]."""
        if self.priorities is None:
            return (uniform[:, 0] * self._size).long(), None
        indices, probabilities = self.priorities.sample(uniform)
        return indices, loss_weights(probabilities)

    def batch(self, indices: Tensor) -> Batch:
        rows = self._rows[indices]
        whole, (r_t, discount_t) = rows.long(), rows[:, -2:].float().unbind(1)
        slots = torch.cat([whole[:, : self._depth], whole[:, self._depth : 2 * self._depth]])
        stacks = self._frames.index_select(0, slots.flatten()).unflatten(0, slots.shape)
        return Batch(stacks, whole[:, 2 * self._depth], r_t, discount_t)

    def _tensors(self) -> dict[str, Any]:
        frames = self._frames[: 1 + min(self._frames_added, self._slots)]
        return {
            "frames": list(frames.split(_PIECE)),
            "rows": self._rows[: len(self)],
            "size": self._size,
            "priorities": self.priorities.state() if self.priorities else {},
        }

    def state(self) -> dict[str, Any]:
        counts = {"frames_added": self._frames_added, "rows_added": self._rows_added}
        return self._tensors() | counts | {"stack": self._stack, "waiting": list(self._waiting)}

    def restore(self, state: dict[str, Any]) -> None:
        self._frames_added, self._rows_added = state["frames_added"], state["rows_added"]
        self._stack, self._waiting = state["stack"], [tuple(step) for step in state["waiting"]]
        copy_into(self._tensors(), state)
