"""AdamW as one fused kernel, with all of its state on the device."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor


class Adam:
    """The kernel of `torch.optim.AdamW(fused=True)`, whose wrapper takes seconds to import and reads the host."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, epsilon: float, weight_decay: float = 0.0) -> None:
        self.parameters = list(parameters)
        self._rate, self._epsilon, self._weight_decay = rate, epsilon, weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._count = torch.zeros((), device=self.parameters[0].device)
        self._rows: dict[int, tuple[tuple[Tensor, ...], ...]] = {}  # views, which cost too much to make at each step

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """A sparse gradient lists the rows of a matrix that are not zero. The step is that for the dense one."""
        pieces = [piece for index, gradient in enumerate(gradients) for piece in self._pieces(index, gradient)]
        parameters, gradients, means, squares = zip(*pieces, strict=True)
        self._count += 1
        torch._fused_adamw_(
            parameters,
            gradients,
            means,
            squares,
            [],
            [self._count] * len(pieces),
            lr=self._rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self._weight_decay,
            eps=self._epsilon,
            amsgrad=False,
            maximize=False,
        )

    def _pieces(self, index: int, gradient: Tensor) -> Iterable[tuple[Tensor, ...]]:
        """What the kernel takes: (parameter, gradient, mean, square), for a whole tensor or for each of its rows."""
        parameter, mean, square = self.parameters[index], self._means[index], self._squares[index]
        if gradient.is_sparse:
            if index not in self._rows:
                self._rows[index] = parameter.detach().unbind(), mean.unbind(), square.unbind()
            rows = [torch.zeros_like(parameter[0])] * len(parameter)
            for unit, row in zip(gradient.indices()[0].tolist(), gradient.values().contiguous().unbind(), strict=True):
                rows[unit] = row
            parameters, means, squares = self._rows[index]
            return zip(parameters, rows, means, squares, strict=True)
        if gradient.stride() != parameter.stride():  # the kernel walks raw memory
            gradient = torch.empty_like(parameter).copy_(gradient)
        return [(parameter, gradient, mean, square)]

    def state(self) -> dict[str, Any]:
        return {"means": self._means, "squares": self._squares, "count": self._count}
