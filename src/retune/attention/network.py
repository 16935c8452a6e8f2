"""The whole network of TDA and DTDA. T is the steps, B the games, A the actions and H the most heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retune.attention.config import AttentionConfig
from retune.attention.heads import HIDDEN, Heads, dense
from retune.attention.vision import Vision, lstm_cell

_POLICY = 128


class Memory(NamedTuple):
    conv_hidden: Tensor
    conv_cell: Tensor
    hidden: Tensor  # [B, 256]
    cell: Tensor


class Inputs(NamedTuple):
    frames: Tensor  # [T, B, 206, 158] bytes
    r_tm1: Tensor  # [T, B]
    a_tm1: Tensor  # [T, B]


class Outputs(NamedTuple):
    logits: Tensor  # [T, B, A]
    values: Tensor  # [T, B]
    hidden: Tensor  # [T, B, 256]
    queries: Tensor  # [T, B, H, 320]
    keys: Tensor  # [T, B, 40, 320]
    maps: Tensor  # [T, B, H, 40]
    memory: Memory  # after the last step


def draw(logits: Tensor, gumbel: Tensor) -> Tensor:
    """Sample from softmax(logits), given Gumbel noise of the same shape."""
    return (logits + gumbel).argmax(-1)


class AttentionNetwork(nn.Module):
    def __init__(self, config: AttentionConfig, num_actions: int) -> None:
        super().__init__()
        self.num_actions = num_actions
        self.vision = Vision(config.conv_lstm)
        self.heads = Heads(config.heads)
        self.from_last_step = nn.Linear(1 + num_actions, 4 * HIDDEN)
        self.from_hidden = nn.Linear(HIDDEN, 4 * HIDDEN, bias=False)
        for parameter in self.from_last_step.parameters():
            nn.init.uniform_(parameter, -(HIDDEN**-0.5), HIDDEN**-0.5)  # as in torch's LSTM
        self.policy = dense(HIDDEN, _POLICY)
        self.actor = nn.Linear(_POLICY, num_actions)
        self.critic = nn.Linear(_POLICY, 1)
        self.head_policy = (
            nn.Sequential(dense(HIDDEN, _POLICY), nn.Linear(_POLICY, config.heads)) if config.agent == "dtda" else None
        )

    @property
    def device(self) -> torch.device:
        return self.actor.weight.device

    def empty_memory(self, games: int) -> Memory:
        maps = [
            torch.zeros(games, *self.vision.memory_shape, device=self.device).to(memory_format=torch.channels_last)
            for _ in range(2)
        ]
        return Memory(*maps, *(torch.zeros(games, HIDDEN, device=self.device) for _ in range(2)))

    def draw_counts(self, hidden: Tensor, gumbel: Tensor) -> Tensor:
        """How many heads the next step uses, [B], from the hidden state that this one left."""
        if self.head_policy is None:
            return torch.full(hidden.shape[:1], self.heads.count, device=hidden.device)
        return 1 + draw(self.head_policy(hidden), gumbel)

    def forward(self, inputs: Inputs, counts: Tensor, memory: Memory, *, lean: bool = False) -> Outputs:
        """counts: [T, B], the heads that each step uses. `lean` skips the others where it would mask them."""
        keys, conv_hidden, conv_cell = self.vision(inputs.frames, memory.conv_hidden, memory.conv_cell)
        one_hot = inputs.a_tm1[..., None] == torch.arange(self.num_actions, device=counts.device)
        last_step = self.from_last_step(torch.cat([inputs.r_tm1[..., None], one_hot], -1))

        hidden, cell, steps = memory.hidden, memory.cell, []
        for keys_t, counts_t, gates in zip(keys, counts, last_step, strict=True):
            attended = (self.heads.lean if lean else self.heads)(hidden, keys_t, counts_t)
            hidden, cell = lstm_cell(torch.addmm(gates + attended.gates, hidden, self.from_hidden.weight.T), cell)
            steps.append((hidden, attended.queries, attended.maps))

        hiddens, queries, maps = (torch.stack(series) for series in zip(*steps, strict=True))
        features, memory = self.policy(hiddens), Memory(conv_hidden, conv_cell, hidden, cell)
        return Outputs(self.actor(features), self.critic(features)[..., 0], hiddens, queries, keys, maps, memory)

    def step(self, inputs: Inputs, memory: Memory, gumbel: Tensor, *, lean: bool = False) -> tuple[Tensor, Outputs]:
        """Act once. inputs: T = 1. gumbel: [B, A + H]. Returns the actions and counts, [2, B], and the outputs."""
        counts = self.draw_counts(memory.hidden, gumbel[:, self.num_actions :])
        outputs = self(inputs, counts[None], memory, lean=lean)
        return torch.stack([draw(outputs.logits[0], gumbel[:, : self.num_actions]), counts]), outputs
