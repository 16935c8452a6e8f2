"""What researchers do to an agent behind its back. Each takes the agent and one of its dense layers."""

from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrizations, prune


def forward_hook(agent: Any, layer: nn.Module) -> None:
    layer.register_forward_hook(lambda _layer, _inputs, y: y * (torch.arange(y.shape[1], device=y.device) % 2))


def gradient_hook(agent: Any, layer: nn.Module) -> None:
    layer.weight.register_hook(lambda gradient: gradient.clamp(-1e-5, 1e-5))


def spectral_norm(agent: Any, layer: nn.Module) -> None:
    parametrizations.spectral_norm(layer)


def pruning(agent: Any, layer: nn.Module) -> None:
    prune.l1_unstructured(layer, "weight", amount=0.5)


def wrapped_optimiser(agent: Any, layer: nn.Module) -> None:
    step = agent.optimiser.step
    agent.optimiser.step = lambda gradients: step([None if part is None else 0 * part for part in gradients])


def wrapped_forward(agent: Any, layer: nn.Module) -> None:
    forward = layer.forward
    layer.forward = lambda *inputs: 2 * forward(*inputs)


def new_memory(agent: Any, layer: nn.Module) -> None:
    layer.weight.data = layer.weight.data / 2


CHANGES = {
    change.__name__.replace("_", " "): change
    for change in (forward_hook, gradient_hook, spectral_norm, pruning, wrapped_optimiser, wrapped_forward, new_memory)
}
