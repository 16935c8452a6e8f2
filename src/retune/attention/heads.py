"""The attention heads: queries from memory, maps over the frame, and answers into the top LSTM."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from retune.attention.vision import WIDTH

HIDDEN = 256
_TRUNK = 128


class Attended(NamedTuple):
    """All zero for the heads beyond a game's count. H is the most heads."""

    queries: Tensor  # [B, H, 320]
    maps: Tensor  # [B, H, 40]
    gates: Tensor  # [B, 1024]: what the queries and answers add to the top LSTM's pre-activations


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


def attend(queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """From queries [B, H, 320] and keys [B, 40, 320] to maps [B, H, 40] and answers [B, H, 320]."""
    maps = (queries @ keys.mT * WIDTH**-0.5).softmax(-1)
    return maps, maps @ keys


class Heads(nn.Module):
    """Each head's weights lie together in memory, so that `skipping_unused` can pass over them."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.count = heads
        self.trunk = nn.Sequential(dense(HIDDEN, 256), dense(256, _TRUNK))
        self.query = nn.Linear(_TRUNK, heads * WIDTH)
        self.query_scale = nn.Parameter(torch.ones(heads, WIDTH))
        self.query_shift = nn.Parameter(torch.zeros(heads, WIDTH))
        bound = HIDDEN**-0.5  # as in torch's LSTM
        self.to_gates = nn.Parameter(torch.empty(heads, 2 * WIDTH, 4 * HIDDEN).uniform_(-bound, bound))

    def _queries(self, raw: Tensor, heads: slice) -> Tensor:
        normalised = functional.layer_norm(raw.unflatten(1, (-1, WIDTH)), (WIDTH,))  # each head by itself
        return torch.addcmul(self.query_shift[heads], normalised, self.query_scale[heads]).relu()

    def forward(self, hidden: Tensor, keys: Tensor, counts: Tensor) -> Attended:
        """Compute every head, and zero those beyond `counts` [B]: the paper's way, with static shapes."""
        used = (torch.arange(self.count, device=counts.device) < counts[:, None])[..., None]
        queries = self._queries(self.query(self.trunk(hidden)), slice(None))
        maps, answers = attend(queries, keys)
        both = torch.cat([queries, answers], -1) * used
        return Attended(both[..., :WIDTH], maps * used, both.flatten(1) @ self.to_gates.flatten(0, 1))

    def skipping_unused(self, hidden: Tensor, keys: Tensor, counts: Tensor) -> Attended:
        """The same outputs as `forward`, with no arithmetic for a head that a game does not use."""
        trunk, wanted = self.trunk(hidden), counts.tolist()
        queries = trunk.new_zeros(len(wanted), self.count, WIDTH)
        maps = trunk.new_zeros(len(wanted), self.count, keys.shape[1])
        gates = trunk.new_zeros(len(wanted), 4 * HIDDEN)
        first = 0
        for last in sorted(set(wanted)):  # heads `first` to `last` serve the games that want at least `last`
            games = slice(None) if first == 0 else [game for game, count in enumerate(wanted) if count >= last]
            heads, units = slice(first, last), slice(first * WIDTH, last * WIDTH)
            asked = self._queries(
                functional.linear(trunk[games], self.query.weight[units], self.query.bias[units]), heads
            )
            maps[games, heads], answers = attend(asked, keys[games])
            queries[games, heads] = asked
            gates[games] += torch.cat([asked, answers], -1).flatten(1) @ self.to_gates[heads].flatten(0, 1)
            first = last
        return Attended(queries, maps, gates)
