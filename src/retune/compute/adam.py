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

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        # The kernel walks raw memory, so a gradient must be laid out like its parameter.
        aligned = [
            gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
            for parameter, gradient in zip(self.parameters, gradients, strict=True)
        ]
        self._count += 1
        torch._fused_adamw_(
            self.parameters,
            aligned,
            self._means,
            self._squares,
            [],
            [self._count] * len(aligned),
            lr=self._rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self._weight_decay,
            eps=self._epsilon,
            amsgrad=False,
            maximize=False,
        )

    def state(self) -> dict[str, Any]:
        return {"means": self._means, "squares": self._squares, "count": self._count}
