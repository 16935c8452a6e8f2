"""What can be said about the GPU path without a GPU."""

import itertools

import numpy as np
import pytest
import torch
from helpers.studies import tiny, tiny_attention
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from retune.attention.agent import A2CAgent
from retune.value.agent import ValueAgent

CONFIGS = [
    tiny(agent="der", batch_size=16, conv_normalization="batch"),
    tiny(agent="drq_eps", dense_normalization="layer"),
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
        if operation is torch.ops.aten.batch_norm_update_stats.default:  # torch has no meta kernel for it
            return torch.var_mean(args[0], (0, 2, 3))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.agent)
def test_acting_and_updating_are_one_fixed_graph_on_one_device(config):
    """Tensors on the meta device have no values, so reading one, or taking a shape from one, raises."""
    kind = ValueAgent if config.agent in ("der", "drq_eps") else A2CAgent
    agent = kind(config, 4, np.random.SeedSequence(0), torch.device("meta"))
    traces = [Trace(), Trace()]
    for trace in traces:
        with trace:
            agent._choose()
            agent.update()
    assert traces[0].operations == traces[1].operations
    assert set(itertools.chain(*(trace.devices for trace in traces))) == {"meta"}
    assert torch.ops.aten._fused_adamw_.default in dict(traces[0].operations)
