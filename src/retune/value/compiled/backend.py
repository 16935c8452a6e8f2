"""The kernels, behind the seam of `retune.value.backend`. A layer that they do not fit is left to torch."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from retune.compute.adam import Adam
from retune.compute.compiled import LINE, patches, winograd
from retune.compute.compiled.simd import FEWEST_LANES
from retune.value.augment import scales, shifts
from retune.value.backend import Backend, Gradient
from retune.value.compiled import adam, dense, inputs
from retune.value.compiled.adam import Outer
from retune.value.dense import NoisyLinear, PlainLinear
from retune.value.network import Layers, SameConv
from retune.value.observations import ATARI, Observations

_MEDIUM, _LARGE = 1 << 15, 1 << 16  # weights in a dense layer
_CACHED = 1 << 16  # weights of a convolution that stay in the cache. With more, torch is faster


class CompiledLayers(Layers):
    def __init__(self, uses_winograd: bool) -> None:
        self._uses_winograd = uses_winograd
        self.factors: dict[Tensor, Outer] | None = None  # while it is a dict, it takes the large layers' gradients

    def convolve(self, conv: SameConv, x: Tensor, relu: bool) -> Tensor:
        assert conv.bias is not None
        channels, outputs, _, stride, padding, (rows, _) = conv.layer
        pays = channels * stride**2 >= 64 and outputs >= 32 and rows >= 10  # many channels, and several tiles
        if self._uses_winograd and pays and len(x) > 1 and winograd.fits(x, conv.weight, stride):
            plainly = partial(self._convolve_plainly, conv, x, relu)
            return winograd.convolve(x, conv.weight, conv.bias, stride, padding[0], relu=relu, plainly=plainly)
        return self._convolve_plainly(conv, x, relu)

    def _convolve_plainly(self, conv: SameConv, x: Tensor, relu: bool) -> Tensor:
        assert conv.bias is not None
        if conv.weight.numel() > _CACHED or conv.layer.outputs % FEWEST_LANES:
            return super().convolve(conv, x, relu)
        return patches.convolve(x, conv.weight, conv.bias, conv.layer.stride, conv.layer.padding, relu=relu)

    def dense(self, layer: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        assert isinstance(layer, NoisyLinear | PlainLinear)
        weights, plain = layer.weight.numel(), isinstance(layer, PlainLinear)
        if plain and len(x) == 1:  # one pass over the matrix, which torch makes as fast as memory allows
            return super().dense(layer, x, noise)
        if plain and _MEDIUM <= weights < _LARGE and len(x) % LINE == 0:
            return patches.product(x, layer.weight) + layer.bias
        if weights < _LARGE or x.shape[1] % LINE or x.shape[1:] != layer.weight.shape[1:]:
            return super().dense(layer, x, noise)
        if noise is None or isinstance(layer, PlainLinear):
            return dense.product(x, layer.weight, factored=self._take) + layer.bias
        e_in, e_out = noise[: x.shape[1]], noise[x.shape[1] :]
        bias = torch.addcmul(layer.bias, layer.bias_sigma, e_out)
        return dense.product(x, layer.weight, layer.weight_sigma, e_in, e_out, factored=self._take) + bias

    def _take(self, parameter: Tensor, gradient: Outer) -> bool:
        return self.factors is not None and self.factors.setdefault(parameter, gradient) is gradient


class CompiledBackend(Backend):
    name = "compiled"

    def __init__(self, uses_winograd: bool = True) -> None:
        self._layers = CompiledLayers(uses_winograd)

    def to_input(self, stacks: Tensor, kind: Observations) -> Tensor:
        if kind != ATARI:
            return super().to_input(stacks, kind)
        unshifted = torch.zeros(len(stacks), 2, dtype=torch.long)
        return inputs.shifted(stacks, unshifted, torch.full((len(stacks),), kind.scale))

    def augment(self, stacks: Tensor, kind: Observations, uniform: Tensor, normal: Tensor) -> Tensor:
        if kind != ATARI:
            return super().augment(stacks, kind, uniform, normal)
        return inputs.shifted(stacks, shifts(uniform, kind), scales(normal, kind))

    def forward(self, network: nn.Module, x: Tensor, noise: Tensor | None) -> Tensor:
        return network(x, noise, self._layers)

    def step(self, optimiser: Adam, loss: Tensor) -> Sequence[Gradient]:
        """A large layer's gradient stays two factors, unless the loss reaches its weights in another way too."""
        self._layers.factors = factors = dict[Tensor, Outer]()
        try:
            gradients = list(torch.autograd.grad(loss, optimiser.parameters, allow_unused=True))
        finally:
            self._layers.factors = None
        for index, parameter in enumerate(optimiser.parameters):
            if parameter in factors and (other := gradients[index]) is not None:
                gradients[index] = other + factors.pop(parameter).whole()
        optimiser.step(gradients)
        for index, parameter in enumerate(optimiser.parameters):
            if parameter in factors:
                adam.step(optimiser, index, factors[parameter])
        return [*(gradient for gradient in gradients if gradient is not None), *factors.values()]
