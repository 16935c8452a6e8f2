"""A2C's advantages and loss, as pure functions. T is the steps and B the games."""

from typing import NamedTuple

import torch
from torch import Tensor

from retune.attention.config import AttentionConfig


class Rollout(NamedTuple):
    logits: Tensor  # [T, B, actions]
    head_logits: Tensor  # [T, B, heads]: the policy over the next step's count
    values: Tensor  # [T, B]
    bootstrap: Tensor  # [B]: the value after the last step
    actions: Tensor  # [T, B], like the rest
    counts: Tensor  # as each step drew them, from 1
    r_t: Tensor
    terminated: Tensor
    truncated: Tensor


def advantages(r_t: Tensor, discount_t: Tensor, truncated_t: Tensor, values: Tensor, lambda_: float) -> Tensor:
    """Generalised advantage estimates (Schulman et al. 2016), [T, B].

    r_t, discount_t, truncated_t: [T, B]. values: [T + 1, B], the last of which bootstraps.
    What follows a truncation belongs to another episode. The truncated step therefore has no advantage, and the
    steps before it bootstrap from its value.
    """
    errors = torch.addcmul(r_t - values[:-1], discount_t, values[1:]) * ~truncated_t
    carried = lambda_ * discount_t * ~truncated_t
    estimates = [torch.zeros_like(values[0])]
    for error, carry in zip(errors.flip(0), carried.flip(0), strict=True):
        estimates.append(torch.addcmul(error, carry, estimates[-1]))
    return torch.stack(estimates[:0:-1])


def policy_loss(logits: Tensor, choices: Tensor, advantage: Tensor, entropy_weight: float) -> Tensor:
    """The policy-gradient loss less an entropy bonus, averaged. logits: [T, B, N]. choices, advantage: [T, B]."""
    log_p = logits.log_softmax(-1)
    entropy = -(log_p.exp() * log_p).sum(-1)
    return -(log_p.gather(-1, choices[..., None])[..., 0] * advantage + entropy_weight * entropy).mean()


def a2c_loss(rollout: Rollout, config: AttentionConfig) -> Tensor:
    """Both policies' losses, and the critic's squared error.

    A count is credited with the advantage of the step that drew it. The next step's value has seen the count, so with
    a good critic the next step's advantage would be zero whichever count was drawn.
    """
    with torch.no_grad():
        values = torch.cat([rollout.values, rollout.bootstrap[None]])
        discounts = config.discount * (1 - rollout.terminated)
        advantage = advantages(rollout.r_t, discounts, rollout.truncated > 0, values, config.gae_lambda)
    loss = policy_loss(rollout.logits, rollout.actions, advantage, config.entropy_weight)
    loss = loss + config.critic_weight * (values[:-1] + advantage - rollout.values).square().mean()
    if config.agent == "dtda":
        loss = loss + policy_loss(rollout.head_logits, rollout.counts - 1, advantage, config.head_entropy_weight)
    return loss
