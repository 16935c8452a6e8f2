"""What can be said about the GPU path without a GPU."""

import itertools

import pytest
import torch
from helpers.studies import tiny, tiny_attention
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from retune.agents import build

CONFIGS = [
    tiny(agent="der", batch_size=16, conv_normalization="batch"),
    tiny(agent="drq_eps", dense_normalization="layer"),
    tiny(agent="der", game="CartPole-v1", conv_width=1),
    tiny(agent="drq_eps", game="retune/Catch-v0"),
    tiny_attention(agent="tda"),
    tiny_attention(agent="dtda"),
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
    monkeypatch.setattr("retune.value.learner.Graphed", lambda _function, _device, graphs: enabled.append(graphs))
    for parts in ({}, {"loss": print}, {"loss": print, "graph_safe": True}):
        build(tiny(), **parts)
    assert enabled[::2] == [True, False, True]
