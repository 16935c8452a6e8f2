"""The vision core: four convolutions and a ConvLSTM, with a spatial basis beside their output."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from retune.attention.geometry import BASIS, COLUMNS, CONTENT, CONVOLUTIONS, ROWS

WIDTH = CONTENT + BASIS
_MOMENTUM = 0.1


def spatial_basis() -> Tensor:
    """Mott et al.'s Fourier basis, [40, 64]: the outer products of 4 cosines and 4 sines along each axis."""

    def waves(size: int) -> Tensor:
        angles = math.pi * torch.outer(torch.arange(size), torch.arange(1, 5)) / size
        return torch.cat([angles.cos(), angles.sin()], 1)

    return torch.einsum("iu,jv->ijuv", waves(ROWS), waves(COLUMNS)).reshape(ROWS * COLUMNS, BASIS)


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """From pre-activations [B, 4C, ...] and the cell [B, C, ...] to the new hidden state and cell."""
    sigmoids, candidate = gates.split([3 * cell.shape[1], cell.shape[1]], 1)
    enter, forget, show = sigmoids.sigmoid().chunk(3, 1)
    cell = torch.addcmul(forget * cell, enter, candidate.tanh())
    return show * cell.tanh(), cell


class ConvBlock(nn.Module):
    """Convolution, batch normalisation and ReLU.

    In training, a step is normalised by its own statistics over the parallel games, and the gradient passes through
    them. Evaluation uses the running statistics.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, bias=False)
        self.scale = nn.Parameter(torch.ones(outputs))
        self.shift = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))

    def forward(self, x: Tensor, track: bool = False) -> Tensor:
        """`track` moves the running statistics. Acting does that, so that each step counts once."""
        mean, variance = (self.mean, self.variance) if track or not self.training else (None, None)
        x = functional.batch_norm(self.conv(x), mean, variance, self.scale, self.shift, self.training, _MOMENTUM)
        return x.relu_()


class Vision(nn.Module):
    basis: Tensor

    def __init__(self, conv_lstm: str) -> None:
        super().__init__()
        blocks = [ConvBlock(*shape) for shape in CONVOLUTIONS]
        split = 3 if conv_lstm == "between" else 4
        self.memory_shape = (64, 11, 8) if conv_lstm == "between" else (CONTENT, ROWS, COLUMNS)
        channels = self.memory_shape[0]
        self.below = nn.ModuleList(blocks[:split])
        self.from_input = nn.Conv2d(channels, 4 * channels, 3, padding=1)
        self.from_hidden = nn.Conv2d(channels, 4 * channels, 3, padding=1, bias=False)
        self.above = nn.ModuleList(blocks[split:])
        self.register_buffer("basis", spatial_basis(), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, frames: Tensor, hidden: Tensor, cell: Tensor, track: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From frames [B, 206, 158] of bytes to keys [B, 40, 320], which are the values too, and the new memory."""
        x = frames[..., None].float().div_(255).permute(0, 3, 1, 2)
        for block in self.below:
            x = block(x, track)
        hidden, cell = lstm_cell(self.from_input(x) + self.from_hidden(hidden), cell)
        x = hidden
        for block in self.above:
            x = block(x, track)
        content = x.permute(0, 2, 3, 1).reshape(len(frames), ROWS * COLUMNS, CONTENT)
        return torch.cat([content, self.basis.expand(len(frames), -1, -1)], -1), hidden, cell
