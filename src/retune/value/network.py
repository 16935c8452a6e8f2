"""The duelling Q-network that DER and DrQ(ε) share."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from retune import compiled
from retune.value.config import Convolution, ValueConfig
from retune.value.dense import NoisyLinear, PlainLinear

MAX_RETURN = 10.0  # DER's atoms span ±this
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
        before, after = layer.padding
        super().__init__(layer.inputs, layer.outputs, layer.kernel, layer.stride, before if before == after else 0)
        self._layer, self._uneven = layer, None if before == after else layer.padding * 2

    def reset_parameters(self) -> None:
        assert self.bias is not None
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, relu: bool = False) -> Tensor:
        if self.bias is not None and compiled.suits(x) and self._winograd_pays():
            from retune.compiled import winograd

            if winograd.fits(x, self.weight, stride := self._layer.stride):
                return winograd.convolve(x, self.weight, self.bias, stride, self._layer.padding[0], relu=relu)
        y = super().forward(functional.pad(x, self._uneven) if self._uneven else x)
        return y.relu_() if relu else y

    def _winograd_pays(self) -> bool:
        """Its transforms are only worth their cost for many channels and a map of several tiles."""
        inputs, outputs, _, stride, _, size = self._layer
        return inputs * stride**2 >= 64 and outputs >= 32 and size >= 10


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each position, as Flax has it."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


def _normalization(kind: str, channels: int, batch_norm: Callable[..., nn.Module]) -> nn.Module:
    if kind == "batch":
        return batch_norm(channels, momentum=_BATCH_NORM_MOMENTUM)
    return ChannelNorm(channels, eps=1e-6) if kind == "layer" else nn.Identity()


class QNetwork(nn.Module):
    support: Tensor

    def __init__(self, config: ValueConfig, num_actions: int) -> None:
        super().__init__()
        linear = NoisyLinear if config.agent == "der" else PlainLinear
        layers, (*widths, last) = config.convolutions(), config.dense_inputs()
        self.num_actions, self.num_atoms = num_actions, max(config.num_atoms, 1)
        self._only_relu = (config.conv_normalization, config.conv_activation) == ("none", "relu")
        self._conv_activation = ACTIVATIONS[config.conv_activation]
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
        self.register_buffer("support", torch.linspace(-MAX_RETURN, MAX_RETURN, self.num_atoms), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        """From states [B, 4, 84, 84] in [0, 1] to DER's logits or DrQ(ε)'s values, [B, actions, atoms or 1]."""
        *hidden_noise, value_noise, advantage_noise = (
            [None] * len(self._noise_sizes) if noise is None else noise.split(self._noise_sizes)
        )
        for conv, norm in zip(self.convs, self.conv_norms, strict=True):
            x = conv(x, relu=True) if self._only_relu else self._conv_activation(norm(conv(x)))
        x = x.permute(0, 2, 3, 1).flatten(1)  # no copy, since the channels are last in memory
        for layer, norm, layer_noise in zip(self.hidden, self.hidden_norms, hidden_noise, strict=True):
            x = self._dense_activation(norm(layer(x, layer_noise)))
        advantage = self.advantage(x, advantage_noise).unflatten(1, (self.num_actions, self.num_atoms))
        return self.value(x, value_noise)[:, None] + (advantage - advantage.mean(1, keepdim=True))

    def q_values(self, outputs: Tensor) -> Tensor:
        """From outputs to expected returns, [B, actions]."""
        return outputs[..., 0] if self.num_atoms == 1 else (outputs.softmax(-1) * self.support).sum(-1)
