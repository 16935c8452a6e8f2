from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers.studies import begin, tiny_attention, train
from helpers.toys import Clock, Cue

from retune.attention.diagnostics import information, saturation
from retune.attention.evaluation import Episode
from retune.attention.losses import Rollout, a2c_loss, advantages, policy_loss
from retune.attention.network import draw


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


def test_draws_follow_both_policies():
    gumbel = torch.tensor(np.random.default_rng(0).gumbel(size=(20_000, 5)))
    policies = SimpleNamespace(
        logits=torch.tensor([[0.1, 0.3, 0.6]]).log(), head_logits=torch.tensor([[0.8, 0.2]]).log()
    )
    shares = torch.cat([drawn.bincount() / 20_000 for drawn in draw(policies, gumbel)])
    assert shares.tolist() == pytest.approx([0.1, 0.3, 0.6, 0, 0.8, 0.2], abs=0.015)


@pytest.mark.parametrize("games", [1, 2])
def test_the_learner_sees_the_actors_probabilities_in_every_rollout(games):
    """Where the update computes the rollout's passes again."""
    run = begin(tiny_attention(steps_per_iteration=60, learning_rate=1e-3, parallel_games=games))
    run.agent.reuses_acting, actions, counts = False, [], []
    run.agent.network.actor.register_forward_hook(lambda _module, _inputs, logits: actions.append(logits.detach()))
    run.agent.network.head_policy.register_forward_hook(lambda _module, _inputs, logits: counts.append(logits.detach()))
    for _ in range(3):
        train(run, run.step + 1)
        for logits in (actions, counts):  # three steps of the actor, three of the learner, and the bootstrap
            torch.testing.assert_close(logits[:3], logits[3:6], atol=1e-5, rtol=0)
            logits.clear()
        assert run.agent.rollout_memory.hidden.any()  # carried on, through the ends of episodes too


def test_reusing_the_acting_passes_learns_exactly_what_computing_them_again_does():
    reusing, again = begin(tiny_attention()), begin(tiny_attention())
    again.agent.reuses_acting = False
    torch.testing.assert_close(train(reusing).agent.weights(), train(again).agent.weights(), atol=0, rtol=0)


def test_a_count_masks_the_step_after_the_one_that_draws_it_across_rollouts_too():
    run, used, drawn = begin(tiny_attention(steps_per_iteration=60)), [], []
    for _ in range(3):
        train(run, run.step + 1)
        used += run.agent.inputs.counts.tolist()
        drawn += run.agent.choices[:, 1].tolist()
    assert used == [[4, 4], *drawn[:-1]]


def test_every_parameter_and_statistic_moves():
    run = begin(tiny_attention())
    before = {name: tensor.clone() for name, tensor in run.agent.weights().items()}
    train(run)
    assert [name for name, tensor in run.agent.weights().items() if torch.equal(tensor, before[name])] == []
    loose = [
        name for module in run.agent.network.modules() for name, value in vars(module).items() if torch.is_tensor(value)
    ]
    assert loose == []


def test_gradients_are_clipped():
    run = begin(tiny_attention(max_gradient_norm=1e-3))
    train(run, 1)
    means = run.agent.optimiser.state()["means"]  # a tenth of the first gradient
    assert float(torch.cat([mean.flatten() for mean in means]).double().norm()) == pytest.approx(1e-4, rel=1e-2)


def test_frames_are_skipped_once_and_the_curve_is_of_raw_games(toy):
    toy(Clock)
    run = begin(tiny_attention(max_episode_steps=100))
    train(run)
    assert run.history.episodes == [(0, 12, 6, 66)] * 2 + [(1, 24, 6, 66)] * 2  # 22 frames, through a lost life
    assert run.agent.outcomes[:, 0].unique().tolist() == [1]
    assert [sum(counts) for counts in run.agent.extras["head_counts"]] == [12, 12]
    assert [(game["iteration"], np.sum(game["counts"])) for game in run.agent.extras["snapshots"]] == [
        (0, 6),
        (1, 6),
        (1, 6),
    ]


@pytest.mark.parametrize(("terminal", "steps"), [(True, [3, 6]), (False, [6])])
def test_a_lost_life_ends_the_returns_and_not_the_game(toy, terminal, steps):
    toy(Clock)  # which loses a life in its third step, and ends in its sixth
    run = train(begin(tiny_attention(max_episode_steps=100, rollout_steps=6, lost_life_terminal=terminal)))
    assert (run.agent.outcomes[:, 1, 0].nonzero()[:, 0] + 1).tolist() == steps
    assert {(episode.length, episode.score) for episode in run.history.episodes} == {(6, 66)}


def test_information_and_saturation_by_hand():
    sure, unsure = torch.eye(2)[None], torch.tensor([[[0.3, 0.7], [0.3, 0.7]]])
    assert (float(information(sure)), float(information(unsure))) == pytest.approx((np.log(2), 0))
    assert saturation(torch.tensor([[-4, 0], [2.9, 3.1]])) == 0.5
    assert {"information", "saturation"} <= train(begin(tiny_attention())).history.metrics[0].keys()


def test_the_curve_is_the_mean_of_the_last_50_games(toy):
    toy(Cue)
    run = begin(tiny_attention(max_episode_steps=1, steps_per_iteration=36, snapshot_games=0))
    train(run)
    scores = [game.score for game in run.history.episodes]
    assert run.history.scores == pytest.approx([np.mean(scores[:36]), np.mean(scores[22:72])])


def test_histograms_split_a_game_into_tenths():
    assert Episode(None, None, 1, drawn=[1] * 10 + [3] * 10).histograms(3) == [[2, 0, 0]] * 5 + [[0, 0, 2]] * 5


def test_a_diverged_run_counts_as_random_play():
    run = begin(tiny_attention(learning_rate=1e30))
    train(run)
    assert (run.history.scores[-1], run.history.evaluation) == (68.4, [68.4, 68.4])


def test_the_action_policy_learns_a_pixel_task_and_falls_to_chance_when_it_is_blind(toy):
    toy(Cue)
    quick = {
        "discount": 0,
        "learning_rate": 5e-4,
        "sticky_actions": 0,
        "parallel_games": 8,
        "rollout_steps": 2,
        "heads": 2,
    }
    run = begin(
        tiny_attention(
            agent="tda", iterations=1, steps_per_iteration=1600, max_episode_steps=10, eval_episodes=10, **quick
        )
    )
    train(run)
    run.evaluate()
    assert np.mean(run.history.evaluation) > 0.9 * Cue.STEPS
    assert np.mean(run.agent.evaluate(30, blind=True)) == pytest.approx(Cue.STEPS / 2, abs=1)


@pytest.mark.parametrize("steps", [1, 5])  # with 1, every count is a rollout's first
def test_the_head_policy_learns_beside_a_critic_that_is_exact_from_the_start(steps):
    """A step pays 1 if it uses 3 heads of 4. The critic sees the count in use, and knows every value.

    The advantage of the step that a count masks is then zero on average, and would leave the policy at a quarter.
    """
    config, rng = tiny_attention(discount=0.5, head_entropy_weight=0), torch.Generator().manual_seed(0)
    logits, in_use = torch.zeros(4, requires_grad=True), torch.ones(1, 16, dtype=torch.long)
    for _ in range(150):
        policy = logits.detach().softmax(0)
        drawn = 1 + torch.multinomial(policy, steps * 16, replacement=True, generator=rng).view(steps, 16)
        pays, zeros = (torch.cat([in_use, drawn]) == 3).float(), torch.zeros(steps, 16)
        values = pays + policy[2]  # what this step pays, and the discounted rest
        outputs = zeros[..., None], logits.expand(steps, 16, 4), values[:-1], values[-1]
        rollout = Rollout(*outputs, zeros.long(), drawn, pays[:-1], zeros, zeros)
        logits.data -= 2 * torch.autograd.grad(a2c_loss(rollout, config), logits)[0]
        in_use = drawn[-1:]
    assert logits.softmax(0)[2] > 0.95


@pytest.mark.parametrize("paying", [1, 3])
def test_the_whole_agent_learns_the_count_that_pays(paying):
    agent = begin(tiny_attention(heads=3, discount=0.5, learning_rate=5e-4, parallel_games=4)).agent
    frames, never, shares = np.zeros((4, 206, 158), np.uint8), np.zeros(4, bool), []
    for _ in range(40):
        for _ in range(3):
            rewards = (agent.now.counts == paying).float().numpy()
            agent.act()
            agent.observe(frames, rewards, never, never)
            shares.append(rewards.mean())
        agent.learn()
    assert np.mean(shares[-30:]) > 0.8  # from a third
