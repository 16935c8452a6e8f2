"""The vision cores, for Atari and for MinAtar. Each turns a frame into keys: its content beside a spatial basis."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from retune.attention.geometry import ATARI, CONVOLUTIONS, MINATAR, Sizes
from retune.attention.rollout_gradient import convolve

_MOMENTUM = 0.1


def spatial_basis(sizes: Sizes) -> Tensor:
    """Mott et al.'s Fourier basis, [cells, channels]: the outer products of cosines and sines along each axis."""

    def waves(size: int) -> Tensor:
        angles = math.pi * torch.outer(torch.arange(size), torch.arange(1, sizes.waves + 1)) / size
        return torch.cat([angles.cos(), angles.sin()], 1)

    return torch.einsum("iu,jv->ijuv", waves(sizes.rows), waves(sizes.columns)).flatten(2).flatten(0, 1)


def with_basis(content: Tensor, basis: Tensor) -> Tensor:
    """From a convolution's output [B, channels, rows, columns] to keys [B, cells, width], which are the values too."""
    return torch.cat([content.permute(0, 2, 3, 1).flatten(1, 2), basis.expand(len(content), -1, -1)], -1)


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
        x = convolve(self.conv, x)
        return functional.batch_norm(x, mean, variance, self.scale, self.shift, self.training, _MOMENTUM).relu_()


class AtariVision(nn.Module):
    """The paper's: four convolutions and a ConvLSTM."""

    basis: Tensor

    def __init__(self, conv_lstm: str) -> None:
        super().__init__()
        blocks = [ConvBlock(*shape) for shape in CONVOLUTIONS]
        split = 3 if conv_lstm == "between" else 4
        self.memory_shape = (64, 11, 8) if conv_lstm == "between" else (ATARI.content, ATARI.rows, ATARI.columns)
        channels = self.memory_shape[0]
        self.below = nn.ModuleList(blocks[:split])
        self.from_input = nn.Conv2d(channels, 4 * channels, 3, padding=1)
        self.from_hidden = nn.Conv2d(channels, 4 * channels, 3, padding=1, bias=False)
        self.above = nn.ModuleList(blocks[split:])
        self.register_buffer("basis", spatial_basis(ATARI), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, frames: Tensor, hidden: Tensor, cell: Tensor, track: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From frames [B, 206, 158] of bytes to keys [B, 40, 320], and the new memory."""
        x = frames[..., None].float().div_(255).permute(0, 3, 1, 2)
        for block in self.below:
            x = block(x, track)
        hidden, cell = lstm_cell(convolve(self.from_input, x) + convolve(self.from_hidden, hidden), cell)
        x = hidden
        for block in self.above:
            x = block(x, track)
        return with_basis(x, self.basis), hidden, cell


class MinAtarVision(nn.Module):
    """One convolution and a ReLU, which keep a cell for each tile. MinAtar draws motion, so there is no ConvLSTM."""

    basis: Tensor
    memory_shape = (0, 1, 1)

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, MINATAR.content, 3, padding=1)
        self.register_buffer("basis", spatial_basis(MINATAR), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, frames: Tensor, hidden: Tensor, cell: Tensor, track: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From boards [B, 10, 10, channels] of 0 and 1 to keys [B, 100, 48]. The memory is empty, and stays so."""
        return with_basis(self.conv(frames.float().permute(0, 3, 1, 2)).relu_(), self.basis), hidden, cell
