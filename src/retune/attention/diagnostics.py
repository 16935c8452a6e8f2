"""Numbers that tell early whether an agent is coming to use the screen. Only playing it blind is proof."""

import torch
from torch import Tensor

_SATURATED = 3.0  # tanh has a hundredth of its slope here


def entropy(policy: Tensor) -> Tensor:
    """The mean entropy of probabilities [..., choices], in nats."""
    return torch.special.entr(policy).sum(-1).mean()


def information(policy: Tensor) -> Tensor:
    """What the state tells about the action, in nats. It is 0 for a policy [T, B, actions] that never varies."""
    return entropy(policy.mean((0, 1))) - entropy(policy)


def saturation(cell: Tensor) -> Tensor:
    """The share of an LSTM's cells that are so far from zero that they pass on next to no gradient."""
    return (cell.abs() > _SATURATED).float().mean()
