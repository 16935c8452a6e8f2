"""Every fast path, held to the algorithm written plainly in float64."""

import itertools
import math
from unittest.mock import patch

import pytest
import torch
from helpers.studies import begin, train
from torch.nn import functional

from retune.value.backend import Backend
from retune.value.config import ValueConfig


def plain_network(weights, x, normal, actions):
    for index, (stride, padding) in enumerate([(4, (2, 2)), (2, (1, 2)), (1, (1, 1))]):
        weight, bias = weights[f"convs.{index}.weight"], weights[f"convs.{index}.bias"]
        x = functional.conv2d(functional.pad(x, padding * 2), weight, bias, stride).relu()
    draws = None if normal is None else iter((normal.sign() * normal.abs().sqrt()).tolist())

    def dense(name, x):
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if draws:
            e_in, e_out = (torch.tensor(list(itertools.islice(draws, size))).double() for size in weight.shape[::-1])
            weight = weight + weights[f"{name}.weight_sigma"] * torch.outer(e_out, e_in)
            bias = bias + weights[f"{name}.bias_sigma"] * e_out
        return x @ weight.T + bias

    hidden = dense("hidden.0", x.permute(0, 2, 3, 1).flatten(1)).relu()
    value, advantage = dense("value", hidden), dense("advantage", hidden).view(len(x), actions, -1)
    return value[:, None] + advantage - advantage.mean(1, keepdim=True)


def plain_projection(mass, reward, discount):
    projected = torch.zeros(51, dtype=torch.float64)
    for atom, share in enumerate(mass):
        place = (min(max(reward + discount * (-10 + 0.4 * atom), -10), 10) + 10) / 0.4
        below = min(math.floor(place), 49)
        projected[below] += share * (below + 1 - place)
        projected[below + 1] += share * (place - below)
    return projected


def plain_losses(agent, batch, online, target, der):
    x, size, actions = batch.stacks.double() / 255, len(batch.r_t), agent.online.num_actions
    noise = agent.normal.double() if der else (None, None)
    if not der:
        padded = functional.pad(x, (4, 4, 4, 4), mode="replicate")
        offsets, scales = (agent.uniform[1:].flatten(0, 1) * 8).long(), 1 + 0.05 * agent.normal.flatten().clamp(-2, 2)
        x = torch.stack(
            [
                image[:, y : y + 84, z : z + 84] * scale
                for image, (y, z), scale in zip(padded, offsets, scales, strict=True)
            ]
        )
    now = plain_network(online, x[:size], noise[0], actions)
    with torch.no_grad():
        choosing, valuing = (plain_network(weights, x[size:], noise[1], actions) for weights in (online, target))
    losses = []
    for row, (action, reward, discount) in enumerate(
        zip(batch.a_tm1, batch.r_t.tolist(), batch.discount_t.tolist(), strict=True)
    ):
        if der:
            best = (choosing[row].softmax(-1) @ torch.linspace(-10, 10, 51).double()).argmax()
            losses.append(
                -plain_projection(valuing[row, best].softmax(-1), reward, discount) @ now[row, action].log_softmax(-1)
            )
        else:
            error = (reward + discount * valuing[row, choosing[row].argmax(), 0] - now[row, action, 0]).abs()
            huber = error**2 / 2 if error < 1 else error - 0.5
            losses.append(error**2 if agent.config.loss == "squared" else huber)
    return torch.stack(losses)


def check_an_update(agent, bound, beyond_torch=False):
    """The reference has only the weights, the batch and the random draws. Its ReLUs open and shut by themselves."""
    der = agent.config.agent == "der"
    agent.uniform.uniform_(generator=agent.generator)
    agent.normal.normal_(generator=agent.generator)
    online = {key: tensor.double().requires_grad_() for key, tensor in agent.online.state_dict().items()}
    target = {key: tensor.double() for key, tensor in agent.target.state_dict().items()}
    indices, weights = agent.replay.sample(agent.uniform[0])
    batch = agent.replay.batch(indices)
    expected = plain_losses(agent, batch, online, target, der)
    torch.testing.assert_close(agent.losses(batch).double(), expected, rtol=1e-4, atol=1e-6)

    gradients = torch.autograd.grad((expected if weights is None else expected * weights).mean(), list(online.values()))
    allowances = [0] * len(gradients)
    if beyond_torch:  # float32 itself flips a ReLU now and then, and no back end can do better than that
        with patch.object(agent, "backend", Backend()):
            loss = (agent.losses(batch) * (1 if weights is None else weights)).mean()
        singles = torch.autograd.grad(loss, agent.optimiser.parameters)
        allowances = [(single - gradient).norm() for single, gradient in zip(singles, gradients, strict=True)]
    before = [mean.double() for mean in agent.optimiser.means]
    agent.update()
    for key, old, new, gradient in zip(online, before, agent.optimiser.means, gradients, strict=True):
        ours = (new - 0.9 * old) / 0.1  # the gradient that Adam's mean took in
        assert (ours - gradient).norm() <= bound * gradient.norm() + allowances.pop(0), key
    if der:
        priorities = agent.replay.priorities.state()["values"][indices]
        torch.testing.assert_close(priorities, expected.detach().sqrt(), rtol=1e-4, atol=0)


def before_the_first_update(**parameters):
    return train(begin(ValueConfig.parse(parameters | {"min_replay_history": 150, "device": "cpu"})), 150).agent


# The factorised product; the torch code that a GPU runs; and the compiled kernels.
@pytest.mark.parametrize(("batch_size", "backend"), [(4, "torch"), (32, "torch"), (4, "compiled"), (32, "compiled")])
@pytest.mark.parametrize(
    "change",
    [{"agent": "der"}, {"agent": "drq_eps"}, {"agent": "drq_eps", "target_update_period": 2000, "loss": "squared"}],
    ids=str,
)
def test_an_update_equals_the_plain_one(change, batch_size, backend):
    agent = before_the_first_update(game="Asterix", batch_size=batch_size, backend=backend, **change)
    for _ in range(2):
        check_an_update(agent, 1e-4)


@pytest.mark.parametrize("change", [{"agent": "der"}, {"agent": "drq_eps"}, {"adam_epsilon": 0.5}], ids=str)
def test_auto_is_within_a_hundredth_from_the_first_update_on_a_black_background(change):
    agent = before_the_first_update(game="Breakout", batch_size=16, dense_width=64, **change)
    assert agent.backend.name == "compiled"
    for _ in range(20):
        check_an_update(agent, 1e-2, beyond_torch=True)
