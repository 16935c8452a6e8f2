"""One gradient for a large layer's weights in a rollout, in place of one for each step.

A recurrent network multiplies by the same matrix W at every step, and W's gradient is the sum of x_tᵀ dy_t. Autograd
makes each term and adds them up. With a few games that is little arithmetic, and many passes over a large matrix.
Stacking the steps gives the same sum as one product. Likewise, Winograd's method gives a convolution's gradients with
a third of the multiplications, which pays only if the filters are transformed once for all steps.

It is a fast path, for a single backward pass through the kit's own network. Elsewhere, `product` and `convolve` are
plain torch.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import torch
from torch import Tensor, nn


class Layer(Protocol):
    parameters: list[Tensor]

    def forward(self, x: Tensor) -> Tensor: ...

    def backward(self, x: Tensor, dy: Tensor) -> Tensor:
        """The gradient of one step's x. The step's share of the parameters' gradients is kept for `total`."""

    def total(self) -> list[Tensor]: ...


class RolloutGradients:
    """The large layers of one rollout."""

    def __init__(self) -> None:
        self._layers: dict[Tensor, tuple[Layer, Tensor]] = {}

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _RECORDING.set(self)
        try:
            yield
        finally:
            _RECORDING.reset(token)

    def apply(self, weight: Tensor, make: Callable[[], Layer], x: Tensor) -> Tensor:
        if weight not in self._layers:
            layer = make()
            link = _Sum.apply(layer, *layer.parameters)  # stands for the parameters in the graph of every step
            self._layers[weight] = layer, link
        return _Step.apply(x, *self._layers[weight])


_RECORDING = ContextVar[RolloutGradients | None]("rollout", default=None)


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x [B, inputs] times a matrix [inputs, outputs], whose inputs may be spread over several axes."""
    if rollout := _RECORDING.get():
        return rollout.apply(weight, lambda: _Product(weight.flatten(0, -2)), x)
    return x @ weight.flatten(0, -2)


def convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """`conv(x)`."""
    rollout = _RECORDING.get()
    if rollout and x.is_cpu:
        from retune.attention.winograd_gradient import Convolution, fits  # numba takes most of a second to load

        if fits(conv, x):
            return rollout.apply(conv.weight, lambda: Convolution(conv), x)
    return conv(x)


class _Product:
    def __init__(self, matrix: Tensor) -> None:
        self.parameters, self._matrix = [matrix], matrix.detach()
        self._terms: list[tuple[Tensor, Tensor]] = []

    def forward(self, x: Tensor) -> Tensor:
        return x @ self._matrix

    def backward(self, x: Tensor, dy: Tensor) -> Tensor:
        self._terms.append((x, dy))
        return dy @ self._matrix.T

    def total(self) -> list[Tensor]:
        x, dy = map(torch.cat, zip(*self._terms, strict=True))
        self._terms.clear()  # they hold the graph, which holds this
        return [x.T @ dy]


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: Layer, link: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.layer = layer
        return layer.forward(x)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        return ctx.layer.backward(*ctx.saved_tensors, *upstream), None, None


class _Sum(torch.autograd.Function):
    """Autograd comes here after every step that has used the link."""

    @staticmethod
    def forward(ctx: Any, layer: Layer, *parameters: Tensor) -> Tensor:
        ctx.layer = layer
        return parameters[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.layer.total()
