import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from retune.value.losses import categorical_double_q, huber_double_q, project

SUPPORT = torch.tensor([-1.0, 0.0, 1.0])


def test_projection_by_hand():
    # -0.75 gives 3/4 of its 0.2 to -1 and 1/4 to 0. 0 stays, being on an atom. 5 is clipped to 1.
    projected = project(torch.tensor([[-0.75, 0.0, 5.0]]), torch.tensor([[0.2, 0.3, 0.5]]), SUPPORT)
    assert projected[0].tolist() == pytest.approx([0.15, 0.35, 0.5])


@given(
    st.integers(2, 81),
    st.sampled_from(np.linspace(-1, 1, 21).tolist()),
    st.sampled_from([0, 0.1, 0.5, 0.9]),
    st.integers(0, 99),
)
def test_projection_keeps_mass_and_mean_within_the_support(atoms, reward, discount, seed):
    support = torch.linspace(-10, 10, atoms)
    mass = torch.tensor(np.random.default_rng(seed).dirichlet(np.ones(atoms), 1)).float()
    moved = reward + discount * support[None]
    projected = project(moved, mass, support)
    assert projected.min() >= 0
    assert float(projected.sum()) == pytest.approx(1, abs=1e-4)
    assert float(projected @ support) == pytest.approx(float((mass * moved).sum()), abs=1e-3)


def test_the_online_network_chooses_and_the_target_network_values():
    q_tm1, a_tm1 = torch.tensor([[9.0, 1.0], [9.0, 1.0]]), torch.tensor([1, 1])
    online, target = torch.tensor([[0.0, 1.0]] * 2), torch.tensor([[100.0, 1.0], [100.0, 7.0]])
    # Targets are 1 + 0.5 × 1 and 1 + 0.5 × 7, so the errors are 0.5 (squared, halved) and 3.5 (less a half).
    losses = huber_double_q(q_tm1, a_tm1, torch.ones(2), torch.full((2,), 0.5), target, online)
    assert losses.tolist() == [0.125, 3.0]


def test_double_q_with_equal_networks_is_q_learning():
    q_tm1, q_t = torch.randn(2, 8, 3, generator=torch.Generator().manual_seed(0))
    losses = huber_double_q(q_tm1, torch.zeros(8, dtype=torch.long), torch.ones(8), torch.full((8,), 0.9), q_t, q_t)
    torch.testing.assert_close(
        losses, torch.nn.functional.huber_loss(q_tm1[:, 0], 1 + 0.9 * q_t.amax(1), reduction="none")
    )


def test_cross_entropy_by_hand():
    logits_tm1 = torch.tensor([[[0.1, 0.2, 0.7]] * 2] * 2).log().requires_grad_()
    logits_t = torch.tensor([[[1.0, 0.0, 0.0], [0.5, 0.5, 0.0]]] * 2).log().requires_grad_()
    online = torch.tensor([[0.0, 1.0]] * 2)  # so the target's second action counts: half on -1, half on 0
    # A reward of 1 shifts that to 0 and 1. After a terminal step, all of the mass is on the reward.
    losses = categorical_double_q(
        logits_tm1, torch.tensor([0, 0]), torch.ones(2), torch.tensor([1.0, 0.0]), logits_t, online, SUPPORT
    )
    assert losses.tolist() == pytest.approx([-(np.log(0.2) + np.log(0.7)) / 2, -np.log(0.7)])
    losses.sum().backward()
    assert logits_t.grad is None
