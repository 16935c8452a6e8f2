"""AdamW as one fused kernel, with all of its state on the device."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

_BETAS = 0.9, 0.999


class Adam:
    """The kernel of `torch.optim.AdamW(fused=True)`, whose wrapper takes seconds to import and reads the host."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, epsilon: float, weight_decay: float = 0.0) -> None:
        self.parameters = list(parameters)
        self._rate, self._epsilon, self._weight_decay = float(rate), float(epsilon), float(weight_decay)
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._count = torch.zeros((), device=self.parameters[0].device)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """A sparse gradient lists the rows of a matrix that are not zero. The step is that for the dense one."""
        self._count += 1
        dense = []
        for parameter, gradient, *moments in zip(self.parameters, gradients, self._means, self._squares, strict=True):
            if gradient.is_sparse:
                from retune.compiled.adam import step_by_rows

                settings = self._rate, *_BETAS, self._weight_decay, self._epsilon, float(self._count)
                step_by_rows(parameter, *moments, gradient.indices()[0], gradient.values(), settings)
            elif gradient.stride() == parameter.stride():
                dense.append((parameter, gradient, *moments))
            else:  # the kernel walks raw memory
                dense.append((parameter, torch.empty_like(parameter).copy_(gradient), *moments))
        parameters, gradients, means, squares = zip(*dense, strict=True)
        torch._fused_adamw_(
            parameters,
            gradients,
            means,
            squares,
            [],
            [self._count] * len(dense),
            lr=self._rate,
            beta1=_BETAS[0],
            beta2=_BETAS[1],
            weight_decay=self._weight_decay,
            eps=self._epsilon,
            amsgrad=False,
            maximize=False,
        )

    def state(self) -> dict[str, Any]:
        return {"means": self._means, "squares": self._squares, "count": self._count}
