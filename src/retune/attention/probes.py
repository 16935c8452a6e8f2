"""Experiments on a trained agent's heads. A run records them, so they outlast its weights."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from retune.attention.evaluation import Decision, Player
from retune.environments.minatar import object_kinds


class ObjectTally:
    """In MinAtar, each head's weight on each kind of object, over the steps that use the head and show the object.

    A cell is `on` an object if its tile holds one, and `near` one if any of the 3 × 3 tiles that it sees does.
    Chance is the weight that an even map would have there.
    """

    def __init__(self, kinds: list[str], heads: int) -> None:
        self.kinds = kinds
        self.steps = np.zeros((heads, len(kinds)))
        self.sums = {name: np.zeros_like(self.steps) for name in ("on", "on_chance", "near", "near_chance")}

    def add(self, decision: Decision) -> None:
        maps = decision.outputs.maps.cpu()  # [B, H, cells], and zero for a head that is not in use
        boards = torch.from_numpy(np.array([episode.frame for episode in decision.episodes], np.float32))
        on = boards.permute(0, 3, 1, 2)
        used = maps.any(-1).float()
        self.steps += (used.T @ on.amax((2, 3))).numpy()
        for name, region in (("on", on), ("near", functional.max_pool2d(on, 3, stride=1, padding=1))):
            cells = region.flatten(2)  # [B, kinds, cells]
            self.sums[name] += (maps @ cells.mT).sum(0).numpy()
            self.sums[f"{name}_chance"] += (used.T @ cells.mean(-1)).numpy()

    def means(self) -> list[dict[str, Any]]:
        rows = []
        for (head, kind), steps in np.ndenumerate(self.steps):
            if steps:
                weights = {name: round(float(total[head, kind] / steps), 4) for name, total in self.sums.items()}
                rows.append({"head": head + 1, "object": self.kinds[kind], "steps": int(steps)} | weights)
        return rows


def probe(player: Player) -> dict[str, Any]:
    """The returns under each interference, the counts in each tenth of an episode, and where the heads look."""
    config = player.config
    episodes, heads = config.eval_episodes, range(1, config.heads + 1)
    found: dict[str, Any] = {}
    if config.minatar:
        tally = ObjectTally(object_kinds(player.env), config.heads)
        played = player.play(episodes, config.seed_for("probes"), tally.add)
        found["objects"] = tally.means()
    else:
        played = player.play(episodes, config.seed_for("probes"))
    found["counts"] = np.sum([episode.histograms(config.heads) for episode in played], axis=0).tolist()

    returns = {"as trained": [episode.score for episode in played]}
    if config.agent == "dtda":
        drawn = np.concatenate([episode.drawn for episode in played])
        for name, counts in (("random count", np.array(heads)), ("shuffled count", drawn)):
            returns[name] = replace(player, counts=counts).returns(episodes, config.seed_for(name))
    each = min(episodes, math.ceil(4 * episodes / config.heads))  # more than four heads share the episodes of four
    for head in heads:
        name = f"without head {head}"
        returns[name] = replace(player, masked=head, skip_unused=False).returns(each, config.seed_for(name))
    return found | {"returns": returns}
