"""Every fast path, held to the algorithm written plainly in float64."""

import itertools
import math

import pytest
import torch
from torch.nn import functional

from retune.value.config import ValueConfig
from retune.value.trainer import ValueTrainer


def plain_network(weights, x, normal, actions, gates=None):
    """With `gates`, each ReLU opens where ours did: rounding flips one that is at zero, and its gradient jumps."""

    def relu(x, layer):
        return x.relu() if gates is None else x * gates[layer]

    for index, (stride, padding) in enumerate([(4, (2, 2)), (2, (1, 2)), (1, (1, 1))]):
        weight, bias = weights[f"convs.{index}.weight"], weights[f"convs.{index}.bias"]
        x = relu(functional.conv2d(functional.pad(x, padding * 2), weight, bias, stride), index)
    draws = None if normal is None else iter((normal.sign() * normal.abs().sqrt()).tolist())

    def dense(name, x):
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if draws:
            e_in, e_out = (torch.tensor(list(itertools.islice(draws, size))).double() for size in weight.shape[::-1])
            weight = weight + weights[f"{name}.weight_sigma"] * torch.outer(e_out, e_in)
            bias = bias + weights[f"{name}.bias_sigma"] * e_out
        return x @ weight.T + bias

    hidden = relu(dense("hidden.0", x.permute(0, 2, 3, 1).flatten(1)), 3)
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


def plain_losses(agent, batch, online, target, der, gates=None):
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
    now = plain_network(online, x[:size], noise[0], actions, gates)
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
            losses.append(error**2 / 2 if error < 1 else error - 0.5)
    return torch.stack(losses)


# The factorised product; the torch code that a GPU runs; and the compiled kernels.
@pytest.mark.parametrize(("batch_size", "threads"), [(4, 1), (32, 2), (32, 1)])
@pytest.mark.parametrize(("name", "period"), [("der", 2000), ("drq_eps", 1), ("drq_eps", 2000)])
def test_an_update_equals_the_plain_one(name, period, batch_size, threads):
    parameters = {"agent": name, "target_update_period": period, "batch_size": batch_size, "threads": threads}
    trainer = ValueTrainer(
        ValueConfig.parse(parameters | {"game": "Asterix", "min_replay_history": 150, "device": "cpu"})
    )
    list(itertools.islice(trainer.train(), 153))
    agent = trainer.agent
    online = {key: tensor.double().requires_grad_() for key, tensor in agent.online.state_dict().items()}
    target = {key: tensor.double() for key, tensor in agent.target.state_dict().items()}
    indices, weights = agent.replay.sample(agent.uniform[0])
    batch = agent.replay.batch(indices)
    expected = plain_losses(agent, batch, online, target, name == "der")
    gates = {}
    for layer, module in enumerate([*agent.online.convs, *agent.online.hidden_norms]):
        module.register_forward_hook(lambda _module, _inputs, output, layer=layer: gates.update({layer: output > 0}))
    torch.testing.assert_close(agent.losses(batch).double(), expected, rtol=1e-4, atol=1e-6)

    expected = plain_losses(agent, batch, online, target, name == "der", gates)
    gradients = torch.autograd.grad((expected if weights is None else expected * weights).mean(), list(online.values()))
    before = [mean.double() for mean in agent.optimiser.state()["means"]]
    agent.update()
    for key, old, new, gradient in zip(online, before, agent.optimiser.state()["means"], gradients, strict=True):
        ours = (new - 0.9 * old) / 0.1  # the gradient that Adam's mean took in
        assert (ours - gradient).norm() <= 1e-4 * gradient.norm(), key
    if name == "der":
        torch.testing.assert_close(
            agent.replay.priorities.state()["values"][indices], expected.detach().sqrt(), rtol=1e-4, atol=0
        )
