"""One gradient for a rollout, against autograd's for each step."""

import copy

import pytest
import torch
from helpers.studies import begin, tiny_attention, train
from hypothesis import given, settings
from hypothesis import strategies as st

from retune.attention.losses import a2c_loss
from retune.attention.rollout_gradient import RolloutGradients, convolve, product


@pytest.fixture(autouse=True)
def _one_thread():
    yield
    torch.set_num_threads(1)


def assert_near(gradients, expected):
    for got, wanted in zip(gradients, expected, strict=True):
        assert got.shape == wanted.shape
        assert (got - wanted).norm() <= 3e-5 * wanted.norm()


def test_a_matrix_gets_the_sum_of_each_steps_gradient():
    torch.manual_seed(0)
    weight, first = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 3, 6), (4, 6)))

    def gradients(multiply):
        multiply(first, weight)  # a pass that no loss uses
        x = first
        for _ in range(4):
            x = multiply(x, weight).tanh()
        return torch.autograd.grad(x.sum() + weight.square().sum(), [weight, first])

    with RolloutGradients().recording():
        ours = gradients(product)
    torch.testing.assert_close(ours, gradients(lambda x, weight: x @ weight.reshape(6, 6)))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    filters=st.sampled_from([(4, 2, 0), (4, 1, 0), (3, 1, 1)]),
    sides=st.tuples(st.integers(4, 30), st.integers(4, 30)),
    channels=st.sampled_from([1, 16, 48]),
    games=st.sampled_from([1, 3, 14]),
    bias=st.booleans(),
    threads=st.integers(1, 3),
)
def test_so_does_a_convolution_of_any_shape(filters, sides, channels, games, bias, threads):
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(channels, 32, *filters, bias=bias)
    steps = torch.randn(3, games, channels, *sides)

    def gradients(apply, conv, steps):
        loss = sum(apply(conv, x).sin().sum() for x in steps.requires_grad_())
        return torch.autograd.grad(loss, [steps, *conv.parameters()])

    expected = gradients(lambda conv, x: conv(x), copy.deepcopy(conv).double(), steps.double())
    with RolloutGradients().recording():
        assert_near(gradients(convolve, conv, steps), expected)


def first_gradients(*, own_code=False, loss=a2c_loss, **parameters):
    """After one update, Adam's means are a tenth of them."""
    run = begin(tiny_attention(game="Breakout", snapshot_games=0, **parameters), loss=loss)
    if own_code:
        run.agent.expect_own_code()
    return train(run, 1).agent.optimiser.means


@pytest.mark.parametrize("conv_lstm", ["between", "top"])
def test_the_kits_agent_takes_the_fast_path_and_gets_the_gradients_of_plain_torch(conv_lstm):
    fast, plain = (first_gradients(own_code=own_code, conv_lstm=conv_lstm) for own_code in (False, True))
    assert_near(fast, plain)
    assert not all(map(torch.equal, fast, plain))


def test_a_users_loss_may_differentiate_the_network_without_changing_the_update():
    def curious(rollout, config):
        (first,) = [node for node in leaves(rollout.values.grad_fn) if node.shape == (32, 1, 8, 8)]
        torch.autograd.grad(rollout.values.sum(), first, retain_graph=True)
        return a2c_loss(rollout, config)

    assert_near(first_gradients(loss=curious), first_gradients(own_code=True))


def leaves(node):
    """The tensors at which a graph ends."""
    seen, waiting = set(), [node]
    while waiting:
        if (node := waiting.pop()) and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in seen if hasattr(node, "variable")]
