"""The tests that a trained agent is put to: blind, with other head counts, and without a head."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers.studies import begin, tiny_minatar, train

from retune.attention.evaluation import Decision, Player
from retune.attention.probes import ObjectTally
from retune.errors import ConfigError

SEED = np.random.SeedSequence(0)


@pytest.fixture
def player():
    agent = begin(tiny_minatar()).agent
    return Player(agent.network, agent.config, agent.env)


def test_a_blind_agent_is_shown_a_real_film_that_is_out_of_step_with_its_own_game(player):
    """Breakout has two openings, so a film that ran from its start would show the true ball in half of the games."""
    film, shown, true = player.record_film(SEED), [], []
    player.network.register_forward_pre_hook(lambda _module, given: shown.extend(given[0].frames.numpy()))
    replace(player, film=film).play(40, SEED, lambda decision: true.extend(e.frame for e in decision.episodes))
    assert {frame.tobytes() for frame in shown} <= {frame.tobytes() for frame in film}
    assert np.mean([np.array_equal(a[..., 1], b[..., 1]) for a, b in zip(shown, true, strict=True)]) < 0.15


def test_forced_counts_replace_the_head_policys(player):
    used = []
    player.network.register_forward_pre_hook(lambda _module, given: used.append(set(given[0].counts.tolist())))
    replace(player, counts=np.array([1, 3])).play(10, SEED)
    assert (used[0], set().union(*used[1:])) == ({4}, {1, 3})


def test_masking_the_last_head_is_using_one_fewer_and_leaves_the_agent_as_it_was(player):
    def second_step(**changes):
        seen = []
        replace(player, **changes).play(1, SEED, lambda decision: seen.append(decision.outputs.maps[0].sum(-1)))
        return seen[1].round().tolist()

    assert second_step(counts=np.array([4]), masked=2) == [1, 0, 1, 1]
    assert second_step(counts=np.array([4])) == [1, 1, 1, 1]
    heads, given = player.network.heads, (torch.randn(1, 128), torch.randn(1, 100, 48))
    three = heads(*given, torch.tensor([3])).gates
    heads.masked = 4
    assert torch.equal(heads(*given, torch.tensor([4])).gates, three)


def test_the_weight_on_objects_by_hand():
    """A ball in a corner, which 4 cells see. Head 1 looks at it and then beside it. Head 2 is even, and then unused."""
    board, maps = np.zeros((10, 10, 2), bool), torch.zeros(2, 2, 100)
    board[0, 9, 0] = True
    maps[0, 0, 9], maps[1, 0, 18], maps[0, 1] = 1, 1, 0.01
    tally = ObjectTally(["ball", "absent"], heads=2)
    tally.add(Decision([SimpleNamespace(frame=board)] * 2, SimpleNamespace(maps=maps)))
    chance = {"object": "ball", "on_chance": 0.01, "near_chance": 0.04}
    assert tally.means() == [
        chance | {"head": 1, "steps": 2, "on": 0.5, "near": 1},
        chance | {"head": 2, "steps": 1, "on": 0.01, "near": 0.04},
    ]


def test_a_run_records_every_test():
    run = train(begin(tiny_minatar(baselines=True, heads=2)))
    run.evaluate()
    baselines, probes = run.agent.extras["baselines"], run.agent.extras["probes"]
    assert baselines["blind"] == run.agent.evaluate(blind=True)
    assert {name: len(returns) for name, returns in (baselines | probes["returns"]).items()} == dict.fromkeys(
        ["blind", "untrained", "random", "as trained", "random count", "shuffled count"]
        + [f"without head {head}" for head in (1, 2)],
        2,
    )
    assert {row["object"] for row in probes["objects"]} == {"paddle", "ball", "trail", "brick"}


def test_minatar_takes_its_sticky_actions_and_refuses_what_only_atari_has():
    assert begin(tiny_minatar(sticky_actions=0.4)).env.first.unwrapped.game.sticky_action_prob == 0.4
    with pytest.raises(ConfigError, match="frame_skip: has no effect"):
        tiny_minatar(frame_skip=2)
    with pytest.raises(ConfigError, match="Did you mean MinAtar/Breakout-v1"):
        tiny_minatar(game="minatar/breakout")
