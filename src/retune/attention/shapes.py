"""The shapes that flow through the real network, for the figure of its architecture."""

import torch
from torch import Tensor, nn

from retune.attention.config import AttentionConfig
from retune.attention.environment import make_env
from retune.attention.network import AttentionNetwork, Inputs
from retune.attention.vision import AtariVision, ConvBlock
from retune.errors import ConfigError


def trace_shapes(config: AttentionConfig) -> dict[str, tuple[int, ...]]:
    """Pass one real frame through, and note each stage's output without its batch axis. The vision core comes first."""
    if config.minatar:
        raise ConfigError("game: the figure shows the paper's network, so it takes an Atari game.")
    env = make_env(config)
    network, frame = AttentionNetwork(config, int(env.action_space.n)), torch.tensor(env.reset(seed=0)[0])  # type: ignore[attr-defined]
    shapes = {"frame": (1, *frame.shape)}

    def note(name: str, module: nn.Module, *, of_input: bool = False) -> None:
        def hook(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            shape = (inputs[0] if of_input else output).shape
            shapes[name] = tuple(shape[1:] if len(shape) == 4 else shape[-1:])

        module.register_forward_hook(hook)

    for number, block in enumerate((module for module in network.modules() if isinstance(module, ConvBlock)), 1):
        note(f"conv {number}", block)
    assert isinstance(network.vision, AtariVision)
    note("ConvLSTM", network.vision.from_hidden, of_input=True)
    for number, layer in enumerate((*network.heads.trunk, network.heads.query), 1):
        note(f"query {number}", layer)
    note("last step", network.from_last_step, of_input=True)
    for name in ("policy", "actor", "critic", "head_policy"):
        if (module := getattr(network, name)) is not None:
            note(name, module)
    inputs = Inputs(frame[None], torch.zeros(1), torch.tensor([0]), torch.tensor([config.heads]))
    with torch.no_grad():
        outputs = network(inputs, network.empty_memory(1))
    for name in ("keys", "queries", "maps"):
        shapes[name] = tuple(getattr(outputs, name).shape[1:])
    shapes["into the LSTM"] = tuple(network.heads.to_gates.shape[:2])
    shapes["hidden"] = tuple(outputs.memory.hidden.shape[1:])
    return shapes | {"parameters": (sum(parameter.numel() for parameter in network.parameters()),)}
