"""The duelling Q-network that DER and DrQ(ε) share."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from retune.value.config import ValueConfig
from retune.value.dense import NoisyLinear, PlainLinear
from retune.value.observations import Convolution, Observations

_BATCH_NORM_MOMENTUM = 0.01  # Flax's

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "relu6": functional.relu6,
    "leaky_relu": functional.leaky_relu,
    "sigmoid": torch.sigmoid,
    "softplus": functional.softplus,
    "soft_sign": functional.softsign,
    "silu": functional.silu,
    "log_sigmoid": functional.logsigmoid,
    "hard_sigmoid": functional.hardsigmoid,
    "hard_silu": functional.hardswish,
    "hard_tanh": functional.hardtanh,
    "elu": functional.elu,
    "celu": functional.celu,
    "selu": functional.selu,
    "gelu": partial(functional.gelu, approximate="tanh"),  # JAX's default
    "glu": partial(functional.glu, dim=1),
}


class SameConv(nn.Conv2d):
    """A convolution with "same" padding, which puts an odd pixel after the image."""

    def __init__(self, layer: Convolution) -> None:
        even = len(set(layer.padding)) == 1
        super().__init__(layer.inputs, layer.outputs, layer.kernel, layer.stride, layer.padding[0] if even else 0)
        self.layer, self._uneven = layer, None if even else layer.padding

    def reset_parameters(self) -> None:
        assert self.bias is not None
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(functional.pad(x, self._uneven) if self._uneven else x)


class Layers:
    """How the network's two kinds of large layer are computed. A back end may bring its own."""

    def convolve(self, conv: SameConv, x: Tensor, relu: bool) -> Tensor:
        return conv(x).relu_() if relu else conv(x)

    def dense(self, layer: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        return layer(x, noise)


_TORCH = Layers()


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each position, as Flax has it."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


def _normalization(kind: str, channels: int, batch_norm: Callable[..., nn.Module]) -> nn.Module:
    if kind == "batch":
        return batch_norm(channels, momentum=_BATCH_NORM_MOMENTUM)
    return ChannelNorm(channels, eps=1e-6) if kind == "layer" else nn.Identity()


class QNetwork(nn.Module):
    """Convolutions if the states are images, hidden layers, and then value and advantage heads."""

    def __init__(self, config: ValueConfig, observations: Observations, num_actions: int) -> None:
        super().__init__()
        linear = NoisyLinear if config.agent == "der" else PlainLinear
        layers, (*widths, last) = config.convolutions(observations), config.dense_inputs(observations)
        self.num_actions, self.num_atoms = num_actions, max(config.num_atoms, 1)
        self._only_relu = (config.conv_normalization, config.conv_activation) == ("none", "relu")
        self._conv_activation = ACTIVATIONS[config.conv_activation]
        if (config.conv_normalization, config.conv_activation) == ("layer", "relu"):
            self._conv_activation = torch.relu  # it gets a view, for which autograd would copy the maps several times
        self._dense_activation = ACTIVATIONS[config.dense_activation]

        self.convs = nn.ModuleList(SameConv(layer) for layer in layers)
        self.conv_norms = nn.ModuleList(
            _normalization(config.conv_normalization, layer.outputs, nn.BatchNorm2d) for layer in layers
        )
        hidden = [linear(width, config.dense_width) for width in widths]
        self.hidden = nn.ModuleList(hidden)
        self.hidden_norms = nn.ModuleList(
            _normalization(config.dense_normalization, config.dense_width, nn.BatchNorm1d) for _ in widths
        )
        self.value = linear(last, self.num_atoms)
        self.advantage = linear(last, num_actions * self.num_atoms)
        self._noise_sizes = [layer.noise_size for layer in (*hidden, self.value, self.advantage)]
        self.noise_size = sum(self._noise_sizes)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, noise: Tensor | None = None, layers: Layers = _TORCH) -> Tensor:
        """From states [B, *state] to DER's logits or DrQ(ε)'s values, [B, actions, atoms or 1].

        noise: [noise_size], shared by the batch, or None for the noisy layers' means.
        """
        *hidden_noise, value_noise, advantage_noise = (
            [None] * len(self._noise_sizes) if noise is None else noise.split(self._noise_sizes)
        )
        for conv, norm in zip(self.convs, self.conv_norms, strict=True):
            x = layers.convolve(conv, x, relu=self._only_relu)  # type: ignore[arg-type]
            x = x if self._only_relu else self._conv_activation(norm(x))
        if self.convs:
            x = x.permute(0, 2, 3, 1).flatten(1)  # no copy, since the channels are last in memory
        for layer, norm, layer_noise in zip(self.hidden, self.hidden_norms, hidden_noise, strict=True):
            x = self._dense_activation(norm(layers.dense(layer, x, layer_noise)))
        advantage = layers.dense(self.advantage, x, advantage_noise).unflatten(1, (self.num_actions, self.num_atoms))
        return layers.dense(self.value, x, value_noise)[:, None] + (advantage - advantage.mean(1, keepdim=True))
