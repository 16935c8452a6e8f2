import itertools

import numpy as np
import pytest
import torch
from helpers.studies import tiny_attention
from helpers.toys import Clock, Cue

from retune.attention.agent import A2CAgent
from retune.attention.losses import advantages, policy_loss
from retune.attention.network import draw
from retune.attention.trainer import AttentionTrainer, histograms


def column(*numbers):
    return torch.tensor(numbers)[:, None]


@pytest.mark.parametrize(
    ("discounts", "cuts", "expected"),
    [
        # Errors r + γV' − V are 1 + 1 − 1, 0 + 2 − 2 and 2 + 4 − 4. Each passes on γλ = 1/4 of the next estimate.
        ((0.5, 0.5, 0.5), (False, False, False), [1 + 0.5 / 4, 0 + 2 / 4, 2]),
        ((0.5, 0.0, 0.5), (False, False, False), [1 - 2 / 4, 0 - 2, 2]),  # the game is over after the second step
        ((0.5, 0.5, 0.5), (False, True, False), [1, 0, 2]),  # it is cut there: the first step bootstraps from 2
    ],
)
def test_gae_by_hand(discounts, cuts, expected):
    estimates = advantages(column(1.0, 0.0, 2.0), column(*discounts), column(*cuts), column(1.0, 2.0, 4.0, 8.0), 0.5)
    assert estimates[:, 0].tolist() == expected


def test_policy_loss_by_hand():
    loss = policy_loss(torch.tensor([[[0.25, 0.75]]]).log(), torch.tensor([[0]]), torch.tensor([[2.0]]), 0.1)
    assert float(loss) == pytest.approx(-2 * np.log(0.25) + 0.1 * (0.25 * np.log(0.25) + 0.75 * np.log(0.75)))


def test_draws_follow_the_policy():
    gumbel = torch.tensor(np.random.default_rng(0).gumbel(size=(20_000, 3)))
    assert (draw(torch.tensor([0.1, 0.3, 0.6]).log(), gumbel).bincount() / 20_000).tolist() == pytest.approx(
        [0.1, 0.3, 0.6], abs=0.015
    )


def test_the_learner_sees_the_actors_probabilities_in_every_rollout():
    trainer = AttentionTrainer(tiny_attention(steps_per_iteration=60, learning_rate=1e-3))
    network, actions, counts = trainer.agent.network, [], []
    network.actor.register_forward_hook(lambda _module, _inputs, logits: actions.append(logits.detach()))
    network.head_policy.register_forward_hook(lambda _module, _inputs, logits: counts.append(logits.detach()))
    for _ in itertools.islice(trainer.train(), 3):
        torch.testing.assert_close(
            torch.cat(actions[:3]), actions[3], atol=1e-4, rtol=0
        )  # three steps, then the learner
        torch.testing.assert_close(torch.stack(counts[:3]), counts[-1], atol=1e-4, rtol=0)
        assert trainer.agent.rollout_memory.hidden.any()  # carried on, through the ends of games too
        actions.clear()
        counts.clear()


def test_every_parameter_and_statistic_moves():
    trainer = AttentionTrainer(tiny_attention())
    before = {name: tensor.clone() for name, tensor in trainer.weights().items()}
    list(trainer.train())
    assert [name for name, tensor in trainer.weights().items() if torch.equal(tensor, before[name])] == []
    loose = [
        name
        for module in trainer.agent.network.modules()
        for name, value in vars(module).items()
        if torch.is_tensor(value)
    ]
    assert loose == []


def test_gradients_are_clipped():
    trainer = AttentionTrainer(tiny_attention(max_gradient_norm=1e-3))
    next(trainer.train())
    means = trainer.agent.optimiser.state()["means"]  # a tenth of the first gradient
    assert float(torch.cat([mean.flatten() for mean in means]).double().norm()) == pytest.approx(1e-4, rel=1e-2)


def test_frames_are_skipped_once_and_the_curve_is_of_raw_games(toy):
    toy(Clock)
    trainer = AttentionTrainer(tiny_attention(max_episode_steps=100))
    list(trainer.train())
    assert trainer.record.episodes == [(0, 12, 6, 66)] * 2 + [(1, 24, 6, 66)] * 2  # 22 frames, through a lost life
    assert trainer.agent.outcomes[:, 0].unique().tolist() == [1]
    assert [sum(counts) for counts in trainer.record.extras["head_counts"]] == [12, 12]
    assert [(game["iteration"], np.sum(game["counts"])) for game in trainer.record.extras["snapshots"]] == [
        (0, 6),
        (1, 6),
        (1, 6),
    ]


def test_the_curve_is_the_mean_of_the_last_50_games(toy):
    toy(Cue)
    trainer = AttentionTrainer(tiny_attention(max_episode_steps=1, steps_per_iteration=36, snapshot_games=0))
    list(trainer.train())
    scores = [game.score for game in trainer.record.episodes]
    assert trainer.record.scores == pytest.approx([np.mean(scores[:36]), np.mean(scores[22:72])])


def test_histograms_split_a_game_into_tenths():
    assert histograms([1] * 10 + [3] * 10, 3) == [[2, 0, 0]] * 5 + [[0, 0, 2]] * 5


def test_a_diverged_run_counts_as_random_play():
    trainer = AttentionTrainer(tiny_attention(learning_rate=1e30))
    list(trainer.train())
    assert (trainer.record.scores[-1], trainer.record.evaluation) == (68.4, [68.4, 68.4])


def test_the_action_policy_learns_a_pixel_task(toy):
    toy(Cue)
    quick = {
        "discount": 0,
        "learning_rate": 5e-4,
        "sticky_actions": 0,
        "parallel_games": 8,
        "rollout_steps": 2,
        "heads": 2,
    }
    trainer = AttentionTrainer(
        tiny_attention(
            agent="tda", iterations=1, steps_per_iteration=1600, max_episode_steps=10, eval_episodes=10, **quick
        )
    )
    list(trainer.train())
    list(trainer.evaluate())
    assert np.mean(trainer.record.evaluation) > 0.9 * Cue.STEPS


@pytest.mark.parametrize(("credit", "paying"), [("masked_step", 1), ("masked_step", 3), ("drawing_step", 2)])
def test_the_head_policy_learns_the_count_that_pays(credit, paying):
    config = tiny_attention(heads=3, discount=0.5, learning_rate=5e-4, head_credit=credit, parallel_games=4)
    agent, rng = A2CAgent(config, 2, np.random.SeedSequence(0), torch.device("cpu")), np.random.default_rng(0)
    seen, shares = (np.zeros((4, 206, 158), np.uint8), np.zeros(4, np.float32), np.zeros(4, np.int64)), []
    for _ in range(40):
        outcomes = np.zeros((3, 3, 4), np.float32)
        for t in range(3):
            agent.observe(*seen, rng)
            outcomes[t, 0] = agent.act(t)[1] == paying
        agent.observe(*seen, rng)
        agent.learn(outcomes)
        shares.append(outcomes[:, 0].mean())
    assert np.mean(shares[-10:]) > 0.8  # from a third
