"""The attention heads: queries from memory, maps over the frame, and answers into the top LSTM.

B is the games, H the most heads, C the cells of a map and W the width of a key.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from retune.attention.config import AttentionConfig
from retune.attention.geometry import Sizes
from retune.attention.rollout_gradient import product

_MOMENTUM = 0.1  # of the answers' running mean, for each rollout


class Attended(NamedTuple):
    """The heads beyond a game's count have queries and maps of zero, and add nothing to the gates."""

    queries: Tensor  # [B, H, W]
    maps: Tensor  # [B, H, C]
    answers: Tensor  # [B, H, W], before any is masked
    gates: Tensor  # [B, 4 × hidden]: what the heads add to the top LSTM's pre-activations


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


def attend(queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """From queries [B, H, W] and keys [B, C, W] to maps [B, H, C] and answers [B, H, W]."""
    maps = (queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(-1)
    return maps, maps @ keys


class Heads(nn.Module):
    """Each head's weights lie together in memory, so that `skipping_unused` can pass over them."""

    answer_mean: Tensor | None

    def __init__(self, config: AttentionConfig, sizes: Sizes) -> None:
        super().__init__()
        self.count, self.width, self.feeds_queries = config.heads, sizes.width, config.feed_queries
        self.masked: int | None = None  # a head, from 1, that a probe has switched off
        self.gain, shape = config.query_gain, (self.count, self.width)
        self.trunk = nn.Sequential(dense(sizes.hidden, sizes.hidden), dense(sizes.hidden, sizes.narrow))
        self.query = nn.Linear(sizes.narrow, self.count * self.width)
        self.query_scale = nn.Parameter(torch.ones(shape))
        self.query_shift = nn.Parameter(torch.zeros(shape))
        inputs = 2 * self.width if self.feeds_queries else self.width
        bound = sizes.hidden**-0.5  # as in torch's LSTM
        self.to_gates = nn.Parameter(torch.empty(self.count, inputs, 4 * sizes.hidden).uniform_(-bound, bound))
        self.register_buffer("answer_mean", torch.zeros(shape) if config.centre_answers else None)

    def _queries(self, raw: Tensor, heads: slice) -> Tensor:
        normalised = functional.layer_norm(raw.unflatten(1, (-1, self.width)), (self.width,))  # each head by itself
        return self.gain * torch.addcmul(self.query_shift[heads], normalised, self.query_scale[heads]).relu()

    def _for_lstm(self, queries: Tensor, answers: Tensor, heads: slice) -> Tensor:
        """Most of an answer is the same on every frame. Left in, that part moves the LSTM's gates until they stick."""
        if self.answer_mean is not None:
            answers = answers - self.answer_mean[heads]
        return torch.cat([queries, answers], -1) if self.feeds_queries else answers

    def recentre(self, answers: Tensor) -> None:
        """Move the running mean toward a rollout's answers [T, B, H, W]. Within a rollout it stays as it is."""
        if self.answer_mean is not None:
            self.answer_mean.lerp_(answers.mean((0, 1)), _MOMENTUM)

    def forward(self, hidden: Tensor, keys: Tensor, counts: Tensor) -> Attended:
        """Compute every head, and zero those beyond `counts` [B]: the paper's way, with static shapes."""
        every = slice(None)
        used = (torch.arange(self.count, device=counts.device) < counts[:, None])[..., None]
        queries = self._queries(self.query(self.trunk(hidden)), every)
        maps, answers = attend(queries, keys)
        if self.masked is not None:
            used[:, self.masked - 1] = False
        gates = product((self._for_lstm(queries, answers, every) * used).flatten(1), self.to_gates)
        return Attended(queries * used, maps * used, answers, gates)

    def skipping_unused(self, hidden: Tensor, keys: Tensor, counts: Tensor) -> Attended:
        """As `forward`, with no arithmetic for a head that a game does not use. Its answer is left at zero."""
        trunk, wanted = self.trunk(hidden), counts.tolist()
        queries, answers = trunk.new_zeros(2, len(wanted), self.count, self.width)
        maps = trunk.new_zeros(len(wanted), self.count, keys.shape[1])
        gates = trunk.new_zeros(len(wanted), self.to_gates.shape[-1])
        first = 0
        for last in sorted(set(wanted)):  # heads `first` to `last` serve the games that want at least `last`
            games = slice(None) if first == 0 else [game for game, count in enumerate(wanted) if count >= last]
            heads, units = slice(first, last), slice(first * self.width, last * self.width)
            asked = self._queries(
                functional.linear(trunk[games], self.query.weight[units], self.query.bias[units]), heads
            )
            maps[games, heads], found = attend(asked, keys[games])
            queries[games, heads], answers[games, heads] = asked, found
            gates[games] += self._for_lstm(asked, found, heads).flatten(1) @ self.to_gates[heads].flatten(0, 1)
            first = last
        return Attended(queries, maps, answers, gates)
