"""Whatever a user does to an agent, and whenever, the default settings give what plain torch gives."""

import pytest
import torch
from helpers.studies import begin, tiny, tiny_attention, train
from tampering import CHANGES

from retune.compute.tape import Tape
from retune.compute.tensors import copy_into

PATHS = {
    "compiled": {"agent": "der", "target_update_period": 4},
    "tape": {"agent": "drq_eps", "game": "CartPole-v1", "conv_width": 1, "target_update_period": 4},
}
PLAIN = {"backend": "torch", "cuda_graphs": False}


def is_fast(agent):
    return agent.backend.name == "compiled" or (agent._update.enabled and isinstance(agent._update._graph, Tape))


def after(change, parameters, at):
    """Train to a step as the parameters say, make the change, and train on."""
    run = train(begin(tiny(iterations=1, steps_per_iteration=36, max_episode_steps=36, **parameters)), at)
    was_fast = is_fast(run.agent)
    torch.manual_seed(0)
    change(run.agent, run.agent.online.hidden[0])
    return train(run, 36).agent, was_fast


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("path", PATHS)
def test_a_change_before_training_gives_the_bits_of_plain_torch(path, name):
    ours, plain = (after(CHANGES[name], PATHS[path] | more, at=0)[0] for more in ({}, PLAIN))
    torch.testing.assert_close(ours.weights(), plain.weights(), rtol=0, atol=0)
    assert ours.evaluate(1) == plain.evaluate(1)


@pytest.mark.parametrize("name", CHANGES)
def test_so_does_a_change_after_the_tape_is_recorded(name):
    (ours, was_fast), (plain, _) = (after(CHANGES[name], PATHS["tape"] | more, at=28) for more in ({}, PLAIN))
    baseline = after(lambda *_: None, PATHS["tape"], at=28)[0]
    assert (was_fast, is_fast(ours), is_fast(baseline)) == (True, False, True)
    torch.testing.assert_close(ours.weights(), plain.weights(), rtol=0, atol=0)
    assert not torch.equal(ours.online.value.weight, baseline.online.value.weight)


def test_with_every_gradient_zeroed_in_mid_run_no_weight_moves_again():
    before = {}

    def change(agent, layer):
        CHANGES["wrapped optimiser"](agent, layer)
        agent.optimiser.reset()
        before.update({name: tensor.clone() for name, tensor in agent.online.state_dict().items()})

    agent, was_fast = after(change, PATHS["compiled"], at=28)
    assert was_fast
    torch.testing.assert_close(dict(agent.weights()), before, rtol=0, atol=0)


@pytest.mark.parametrize("path", PATHS)
def test_a_users_own_code_gets_a_fast_path_only_if_it_asks(path):
    config = tiny(**PATHS[path]).with_code("0123456789ab")
    asking = tiny(**PATHS[path], backend="compiled" if path == "compiled" else "auto").with_code("0123456789ab")
    assert not is_fast(train(begin(config), 28).agent)
    assert is_fast(train(begin(asking, graph_safe=True), 28).agent)


def test_a_hook_on_every_module_counts_and_a_hook_on_another_network_does_not():
    run = train(begin(tiny(**PATHS["tape"])), 26)
    torch.nn.Linear(1, 1).register_forward_hook(print)
    copy_into(run.agent.online.state_dict(), run.agent.new_network("reset").state_dict())
    assert is_fast(train(run, 28).agent)
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert not is_fast(train(run, 29).agent)


def test_evaluation_has_the_hooks_that_training_had():
    agent, calls = train(begin(tiny(**PATHS["tape"]))).agent, []
    latest = agent.online.value.weight.clone()
    agent.online.value.register_forward_hook(lambda layer, *_: calls.append(layer.weight.clone()))
    agent.evaluate(1)
    assert torch.equal(calls[0], agent.weights()["value.weight"])
    assert torch.equal(agent.online.value.weight, latest)


@pytest.mark.parametrize("game", ["Breakout", "MinAtar/Breakout-v1"])
def test_the_kits_own_snapshots_and_evaluation_leave_an_attention_agent_on_its_fast_paths(game):
    run = train(begin(tiny_attention(game=game, baselines=True, probes=game != "Breakout")))
    run.evaluate()
    assert run.agent.extras["snapshots"]
    assert run.agent._is_kits_own()


@pytest.mark.parametrize("name", CHANGES)
def test_an_attention_agent_leaves_its_graphs_and_its_skipping_of_heads(name):
    """A CPU replays from a tape in place of a CUDA graph, so the change comes before anything is recorded."""
    agents = []
    for graphs in (True, False):
        run = begin(tiny_attention(iterations=1, snapshot_games=0))
        for graphed in (*run.agent._acts, run.agent._update):
            graphed.enabled = graphs
        torch.manual_seed(0)
        CHANGES[name](run.agent, run.agent.network.from_hidden)
        agents.append(train(run).agent)
    assert (agents[0]._update.enabled, len(agents[0].evaluate(1))) == (False, 1)
    torch.testing.assert_close(*(agent.weights() for agent in agents), rtol=0, atol=0)
