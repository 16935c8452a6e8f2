"""AdamW as one fused kernel, with all of its state on the device."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

BETAS = 0.9, 0.999


class Adam:
    """The kernel of `torch.optim.AdamW(fused=True)`, whose wrapper takes seconds to import and reads the host."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, epsilon: float, weight_decay: float = 0.0) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.rate, self.epsilon, self.weight_decay = float(rate), float(epsilon), float(weight_decay)
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.count = torch.zeros((), device=self.parameters[0].device)

    @property
    def settings(self) -> tuple[float, ...]:
        return self.rate, *BETAS, self.weight_decay, self.epsilon

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None]) -> None:
        """One gradient for each parameter. A parameter whose gradient is None is left as it is."""
        self.count.add_(1)
        stepped = []
        for parameter, gradient, *moments in zip(self.parameters, gradients, self.means, self.squares, strict=True):
            if gradient is not None:
                same_layout = gradient.stride() == parameter.stride()  # the kernel walks raw memory
                stepped.append(
                    (parameter, gradient if same_layout else torch.empty_like(parameter).copy_(gradient), *moments)
                )
        parameters, slopes, means, squares = zip(*stepped, strict=True)
        torch._fused_adamw_(
            parameters,
            slopes,
            means,
            squares,
            [],
            [self.count] * len(stepped),
            lr=self.rate,
            beta1=BETAS[0],
            beta2=BETAS[1],
            weight_decay=self.weight_decay,
            eps=self.epsilon,
            amsgrad=False,
            maximize=False,
        )

    def reset(self) -> None:
        """Forget the moments, as a new optimiser would."""
        torch._foreach_zero_([*self.means, *self.squares, self.count])

    def state(self) -> dict[str, Any]:
        return {"means": self.means, "squares": self.squares, "count": self.count}
