"""Replaying acting and the update: from a tape on a CPU, and what can be said of CUDA graphs without a GPU."""

import itertools

import pytest
import torch
from helpers.studies import begin, tiny, tiny_attention, tiny_minatar, train
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from retune.agents import build
from retune.compute.tape import Tape
from retune.value.network import ACTIVATIONS

CONFIGS = [
    tiny(agent="der", batch_size=16, conv_normalization="batch"),
    tiny(agent="drq_eps", dense_normalization="layer"),
    tiny(agent="der", game="CartPole-v1", conv_width=1),
    tiny(agent="drq_eps", game="retune/Catch-v0"),
    tiny_attention(agent="tda"),
    tiny_attention(agent="dtda"),
    tiny_minatar(),
]


class Trace(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.devices = [], set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        self.operations.append((operation, [tensor.shape for tensor in tensors]))
        self.devices |= {tensor.device.type for tensor in tensors}
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: f"{config.agent} in {config.game}")
def test_acting_and_updating_are_one_fixed_graph_on_one_device(config):
    """Tensors on the meta device have no values, so reading one, or taking a shape from one, raises."""
    _, agent = build(config, device=torch.device("meta"))
    traces = [Trace(), Trace()]
    for trace in traces:
        with trace:
            agent._choose()
            agent.update()
    assert traces[0].operations == traces[1].operations
    assert set(itertools.chain(*(trace.devices for trace in traces))) == {"meta"}
    assert torch.ops.aten._fused_adamw_.default in dict(traces[0].operations)


def test_a_users_part_is_not_captured_in_a_graph_unless_they_say_that_it_is_safe(monkeypatch):
    enabled = []
    monkeypatch.setattr("retune.value.learner.Graphed", lambda _function, _device, graphs, *_: enabled.append(graphs))
    for parts in ({}, {"loss": print}, {"loss": print, "graph_safe": True}):
        build(tiny(), device=torch.device("meta"), **parts)
    assert enabled[::2] == [True, False, True]


@pytest.mark.parametrize(
    "change",
    [
        {"agent": "der", "game": "CartPole-v1", "conv_width": 1},
        {"agent": "drq_eps", "game": "CartPole-v1", "conv_width": 1, "dense_normalization": "batch", "loss": "squared"},
        {"agent": "der", "game": "retune/Catch-v0", "conv_normalization": "batch", "dense_normalization": "layer"},
        {"agent": "drq_eps", "game": "retune/Catch-v0", "conv_normalization": "layer", "weight_decay": 0.1},
        {"agent": "drq_eps", "game": "retune/Catch-v0", "conv_width": 1, "dense_width": 128, "batch_size": 32},
        {"agent": "der", "game": "Asterix", "conv_width": 1, "dense_width": 64, "batch_size": 6, "threads": 2},
        {"agent": "drq_eps", "game": "Asterix", "conv_width": 1, "dense_width": 64, "target_update_period": 3},
        {"agent": "der", "game": "Asterix", "conv_normalization": "layer", "weight_decay": 0.1},
        {"agent": "drq_eps", "game": "Asterix", "conv_normalization": "batch", "conv_width": 0.3},
        *({"game": "CartPole-v1", "conv_width": 1, "dense_activation": name} for name in ACTIVATIONS),
    ],
    ids=str,
)
def test_a_tape_gives_the_bits_of_eager_execution_even_if_the_learning_rate_changes(change):
    runs = [begin(tiny(cuda_graphs=replays, steps_per_iteration=1000, **change)) for replays in (True, False)]
    for run in runs:
        train(run, run.config.min_replay_history + 10)
        run.agent.optimiser.rate *= 10
        train(run, run.step + 10)
    assert [isinstance(run.agent._update._graph, Tape) for run in runs] == [True, False]
    torch.testing.assert_close(*(run.agent.online.state_dict() for run in runs), rtol=0, atol=0)
    assert runs[0].history.episodes == runs[1].history.episodes
