"""The double Q-learning losses, as pure functions. B is the batch, A the actions and N the atoms."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def pick(outputs: Tensor, actions: Tensor) -> Tensor:
    """Each row's entry for its action: [B, A, N] and [B] to [B, N]."""
    return outputs.gather(1, actions[:, None, None].expand(-1, 1, outputs.shape[2]))[:, 0]


def project(atoms: Tensor, probabilities: Tensor, support: Tensor) -> Tensor:
    """Share each atom's mass between its two neighbours on an even support (Bellemare et al. 2017, eq. 7).

    atoms, probabilities: [B, N]. support: [N]. Returns [B, N].
    """
    distance = (atoms.clamp(support[0], support[-1])[:, None] - support[:, None]).abs_()
    share = (1 - distance / (support[1] - support[0])).clamp_(min=0)
    return (share * probabilities[:, None]).sum(-1)


def categorical_double_q(
    logits_tm1: Tensor, a_tm1: Tensor, r_t: Tensor, discount_t: Tensor, logits_t: Tensor, q_t: Tensor, support: Tensor
) -> Tensor:
    """DER's cross-entropy, [B].

    logits_tm1: [B, A, N], online. logits_t: [B, A, N], target. q_t: [B, A], online, which chooses the action.
    a_tm1, r_t, discount_t: [B].
    """
    with torch.no_grad():
        atoms = torch.addcmul(r_t[:, None], discount_t[:, None], support)
        target = project(atoms, pick(logits_t, q_t.argmax(1)).softmax(-1), support)
    return -(target * pick(logits_tm1, a_tm1).log_softmax(-1)).sum(-1)


def double_q_target(r_t: Tensor, discount_t: Tensor, q_t_target: Tensor, q_t: Tensor) -> Tensor:
    """r + γ Q_target(s', argmax_a Q(s', a)), [B], with no gradient. q_t_target, q_t: [B, A]. r_t, discount_t: [B]."""
    return torch.addcmul(r_t, discount_t, q_t_target.gather(1, q_t.argmax(1, keepdim=True))[:, 0]).detach()


def huber_double_q(
    q_tm1: Tensor, a_tm1: Tensor, r_t: Tensor, discount_t: Tensor, q_t_target: Tensor, q_t: Tensor
) -> Tensor:
    """DrQ(ε)'s Huber loss with δ = 1, [B].

    q_tm1: [B, A], online. q_t_target: [B, A]. q_t: [B, A], online, which chooses the action.
    a_tm1, r_t, discount_t: [B].
    """
    target = double_q_target(r_t, discount_t, q_t_target, q_t)
    return functional.huber_loss(q_tm1.gather(1, a_tm1[:, None])[:, 0], target, reduction="none")


def squared_double_q(
    q_tm1: Tensor, a_tm1: Tensor, r_t: Tensor, discount_t: Tensor, q_t_target: Tensor, q_t: Tensor
) -> Tensor:
    """(target − Q(s, a))², [B], with the arguments of `huber_double_q`."""
    return (double_q_target(r_t, discount_t, q_t_target, q_t) - q_tm1.gather(1, a_tm1[:, None])[:, 0]).square()


LOSSES: dict[str, Callable[..., Tensor]] = {
    "cross_entropy": categorical_double_q,
    "huber": huber_double_q,
    "squared": squared_double_q,
}
