"""The kernels, behind the seam of `retune.value.backend`. A layer that they do not fit is left to torch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from retune.compute.adam import BETAS, Adam
from retune.value.augment import shifts_and_scales
from retune.value.backend import Backend
from retune.value.compiled import LINE, dense, inputs, winograd
from retune.value.compiled.adam import step_by_rows
from retune.value.dense import NoisyLinear, PlainLinear
from retune.value.network import Layers, SameConv
from retune.value.observations import Observations

_LARGE = 1 << 16  # weights in a dense layer


class CompiledLayers(Layers):
    def convolve(self, conv: SameConv, x: Tensor, relu: bool) -> Tensor:
        channels, outputs, _, stride, padding, (size, _) = conv.layer
        pays = channels * stride**2 >= 64 and outputs >= 32 and size >= 10  # many channels, and several tiles
        if pays and conv.bias is not None and winograd.fits(x, conv.weight, stride):
            return winograd.convolve(x, conv.weight, conv.bias, stride, padding[0], relu=relu)
        return super().convolve(conv, x, relu)

    def dense(self, layer: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        assert isinstance(layer, NoisyLinear | PlainLinear)
        if layer.weight.numel() < _LARGE or x.shape[1] % LINE or x.shape[1:] != layer.weight.shape[1:]:
            return super().dense(layer, x, noise)
        if noise is None or isinstance(layer, PlainLinear):
            return dense.product(x, layer.weight) + layer.bias
        e_in, e_out = noise[: x.shape[1]], noise[x.shape[1] :]
        bias = torch.addcmul(layer.bias, layer.bias_sigma, e_out)
        return dense.product(x, layer.weight, layer.weight_sigma, e_in, e_out) + bias


class CompiledBackend(Backend):
    name = "compiled"
    _layers = CompiledLayers()

    def to_input(self, stacks: Tensor, kind: Observations) -> Tensor:
        return inputs.shifted(stacks, torch.zeros(len(stacks), 2).long(), torch.full((len(stacks),), kind.scale))

    def augment(self, stacks: Tensor, kind: Observations, uniform: Tensor, normal: Tensor) -> Tensor:
        return inputs.shifted(stacks, *shifts_and_scales(uniform, normal, kind))

    def forward(self, network: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        return network(x, noise, self._layers)

    @torch.no_grad()
    def step(self, optimiser: Adam, gradients: Sequence[Tensor | None]) -> None:
        """A large layer's gradient lists only its rows that are not zero. The step is that for the whole gradient."""
        optimiser.step([None if gradient is None or gradient.is_sparse else gradient for gradient in gradients])
        settings = optimiser.rate, *BETAS, optimiser.weight_decay, optimiser.epsilon, float(optimiser.count)
        for gradient, *tensors in zip(gradients, optimiser.parameters, optimiser.means, optimiser.squares, strict=True):
            if gradient is not None and gradient.is_sparse:
                step_by_rows(*tensors, gradient.indices()[0], gradient.values(), settings)
