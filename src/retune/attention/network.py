"""The whole network of TDA and DTDA. B is the parallel games, A the actions and H the most heads.

The shapes in the comments are Atari's. `geometry.MINATAR` has the smaller ones.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retune.attention.config import AttentionConfig
from retune.attention.geometry import sizes_in
from retune.attention.heads import Heads, dense
from retune.attention.vision import AtariVision, MinAtarVision, lstm_cell
from retune.environments.registry import spaces


class Memory(NamedTuple):
    conv_hidden: Tensor
    conv_cell: Tensor
    hidden: Tensor  # [B, 256]
    cell: Tensor


class Inputs(NamedTuple):
    frames: Tensor  # [B, 206, 158] bytes
    r_tm1: Tensor  # [B]
    a_tm1: Tensor  # [B]
    counts: Tensor  # [B]: the heads that this step uses, as the last step drew them


class Outputs(NamedTuple):
    logits: Tensor  # [B, A]
    head_logits: Tensor  # [B, H], over the next step's count. TDA's leave no choice but all of its heads
    values: Tensor  # [B]
    queries: Tensor  # [B, H, 320]
    keys: Tensor  # [B, 40, 320]
    maps: Tensor  # [B, H, 40]
    answers: Tensor  # [B, H, 320]
    memory: Memory


def draw(outputs: Outputs, gumbel: Tensor) -> Tensor:
    """Sample an action and the next step's count, [2, B], given Gumbel noise [B, A + H]."""
    for_action, for_count = gumbel.split([outputs.logits.shape[1], outputs.head_logits.shape[1]], 1)
    return torch.stack([(outputs.logits + for_action).argmax(-1), 1 + (outputs.head_logits + for_count).argmax(-1)])


class AttentionNetwork(nn.Module):
    def __init__(self, config: AttentionConfig, num_actions: int) -> None:
        super().__init__()
        self.num_actions, self.sizes = num_actions, sizes_in(config.game)
        hidden, narrow = self.sizes.hidden, self.sizes.narrow
        self.vision: AtariVision | MinAtarVision
        if config.minatar:
            self.vision = MinAtarVision(channels=spaces(config.game)[0].shape[-1])  # type: ignore[index]
        else:
            self.vision = AtariVision(config.conv_lstm)
        self.heads = Heads(config, self.sizes)
        self.from_last_step = nn.Linear(1 + num_actions, 4 * hidden)
        self.from_hidden = nn.Linear(hidden, 4 * hidden, bias=False)
        for parameter in self.from_last_step.parameters():
            nn.init.uniform_(parameter, -(hidden**-0.5), hidden**-0.5)  # as in torch's LSTM
        self.policy = dense(hidden, narrow)
        self.actor = nn.Linear(narrow, num_actions)
        self.critic = nn.Linear(narrow, 1)
        self.head_policy = None
        if config.agent == "dtda":
            self.head_policy = nn.Sequential(dense(hidden, narrow), nn.Linear(narrow, config.heads))

    @property
    def device(self) -> torch.device:
        return self.actor.weight.device

    def empty_memory(self, games: int) -> Memory:
        maps = [
            torch.zeros(games, *self.vision.memory_shape, device=self.device).to(memory_format=torch.channels_last)
            for _ in range(2)
        ]
        return Memory(*maps, *(torch.zeros(games, self.sizes.hidden, device=self.device) for _ in range(2)))

    def forward(self, inputs: Inputs, memory: Memory, *, track: bool = False, skip_unused: bool = False) -> Outputs:
        """One step. `track` moves batch normalisation's running statistics. `skip_unused` computes no masked head."""
        keys, conv_hidden, conv_cell = self.vision(inputs.frames, memory.conv_hidden, memory.conv_cell, track)
        one_hot = inputs.a_tm1[:, None] == torch.arange(self.num_actions, device=keys.device)
        last_step = self.from_last_step(torch.cat([inputs.r_tm1[:, None], one_hot], -1))
        attended = (self.heads.skipping_unused if skip_unused else self.heads)(memory.hidden, keys, inputs.counts)
        gates = last_step + attended.gates + self.from_hidden(memory.hidden)
        hidden, cell = lstm_cell(gates, memory.cell)

        features = self.policy(hidden)
        if self.head_policy is None:
            head_logits = torch.eye(self.heads.count, device=keys.device)[-1].log().expand(len(keys), -1)
        else:
            head_logits = self.head_policy(hidden)
        values, memory = self.critic(features)[:, 0], Memory(conv_hidden, conv_cell, hidden, cell)
        queries, maps, answers, _ = attended
        return Outputs(self.actor(features), head_logits, values, queries, keys, maps, answers, memory)
