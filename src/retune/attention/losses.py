"""A2C's advantages and policy loss, as pure functions. T is the steps and B the games."""

import torch
from torch import Tensor


def advantages(r_t: Tensor, discount_t: Tensor, cut_t: Tensor, values: Tensor, lambda_: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al. 2016), [T, B].

    r_t, discount_t, cut_t: [T, B]. values: [T + 1, B], the last of which bootstraps.
    What follows a cut belongs to another game. The step of the cut therefore has no advantage, and the
    steps before it bootstrap from its value.
    """
    errors = torch.addcmul(r_t - values[:-1], discount_t, values[1:]) * ~cut_t
    carried = lambda_ * discount_t * ~cut_t
    estimates = [torch.zeros_like(values[0])]
    for error, carry in zip(errors.flip(0), carried.flip(0), strict=True):
        estimates.append(torch.addcmul(error, carry, estimates[-1]))
    return torch.stack(estimates[:0:-1])


def policy_loss(logits: Tensor, choices: Tensor, advantage: Tensor, entropy_weight: float) -> Tensor:
    """The policy-gradient loss less an entropy bonus, averaged. logits: [T, B, N]. choices, advantage: [T, B]."""
    log_p = logits.log_softmax(-1)
    entropy = -(log_p.exp() * log_p).sum(-1)
    return -(log_p.gather(-1, choices[..., None])[..., 0] * advantage + entropy_weight * entropy).mean()
