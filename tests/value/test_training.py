from statistics import fmean

import numpy as np
import pytest
import torch
from helpers.studies import begin, tiny, train
from helpers.toys import Clock, Cue

from retune.config import EXECUTION
from retune.errors import ConfigError
from retune.notebook.live_curves import curves
from retune.value.agent import exploration
from retune.value.config import ValueConfig
from retune.value.replay import Replay


def trained(**changes):
    run = train(begin(tiny(**changes)))
    run.evaluate()
    return run


def fingerprint(run):
    return run.history, torch.cat([tensor.flatten() for tensor in run.agent.weights().values()]).tolist()


@pytest.mark.parametrize("agent", ["der", "drq_eps"])
def test_it_learns_a_pixel_task_to_its_optimum(toy, agent, monkeypatch):
    toy(Cue)
    monkeypatch.setattr("retune.value.evaluation.NOOPS", 0)  # the toy counts its frames in fours
    fast = {"learning_rate": 1e-3, "update_horizon": 1, "discount": 0.5, "batch_size": 16, "eval_episodes": 20}
    run = trained(
        agent=agent, iterations=1, steps_per_iteration=600, max_episode_steps=Cue.STEPS, target_update_period=20, **fast
    )
    assert fmean(run.history.evaluation) > 0.97 * Cue.STEPS


CHANGES = {
    "agent": "drq_eps", "game": "Alien", "seed": 1, "iterations": 3, "steps_per_iteration": 89, "max_episode_steps": 85,
    "eval_episodes": 1, "sticky_actions": 0.5, "adam_epsilon": 1, "learning_rate": 1e-3, "weight_decay": 0.5,
    "batch_size": 8, "discount": 0.5, "update_horizon": 3, "update_period": 2, "target_update_period": 5,
    "exploration_epsilon": 0.5, "min_replay_history": 170, "replay_capacity": 10, "reward_clipping": False,
    "num_atoms": 11, "conv_activation": "elu", "dense_activation": "elu", "conv_normalization": "layer",
    "dense_normalization": "batch", "conv_width": 0.5, "conv_layers": 2, "conv_blocks": 2, "dense_width": 16,
    "dense_layers": 2, "training_noops": 30, "max_return": 5,
}  # fmt: skip


@pytest.mark.slow
def test_every_parameter_changes_the_run_and_nothing_else_does():
    assert CHANGES.keys() == ValueConfig.parameters().keys() - EXECUTION - {"regime", "agent_name", "loss"}
    base = {"game": "MsPacman", "steps_per_iteration": 90, "max_episode_steps": 90, "min_replay_history": 160}
    base["exploration_epsilon"] = 0.9  # stickiness only shows when the action changes
    plain = fingerprint(trained(**base))
    assert fingerprint(trained(**base, checkpoint_seconds=1, runs_dir="elsewhere")) == plain
    for name, value in CHANGES.items():
        assert fingerprint(trained(**base | {name: value})) != plain, name


def test_updates_and_target_copies_keep_their_periods():
    run = begin(tiny(update_period=3, target_update_period=12))
    agent, updates, equal = run.agent, [], []
    for step in range(1, 51):
        train(run, step)
        updates.append(int(agent.optimiser.state()["count"]))
        if torch.equal(agent.online.value.bias, agent.target.value.bias) and updates[-1]:
            equal.append(step - 1)
    assert np.flatnonzero(np.diff([0, *updates])).tolist() == list(range(21, 50, 3))  # from min_replay_history, 20
    assert equal == [24, 25, 26, 36, 37, 38, 48, 49]  # from each copy until the next update


def test_exploration_schedules():
    drq = ValueConfig.parse({"agent": "drq_eps"})
    assert [exploration(drq, step) for step in (0, 1600, 4100, 6600, 10**6)] == pytest.approx([1, 1, 0.505, 0.01, 0.01])
    assert [exploration(ValueConfig.parse({"exploration_epsilon": e}), 0) for e in (None, 0.1)] == [0, 0.1]


@pytest.mark.parametrize(("clipping", "rewards"), [(True, [1] * 6), (False, [12, 12, 6, 12, 12, 12])])
def test_lives_are_episodes_for_learning_and_scores_are_whole_raw_games(toy, clipping, rewards):
    toy(Clock)
    run = trained(steps_per_iteration=7, update_horizon=1, reward_clipping=clipping)
    assert run.history.episodes == [(0, 6, 6, 66), (0, 12, 6, 66), (1, 18, 6, 66), (1, 24, 6, 66)]
    assert run.history.scores == [66, 66]
    batch = run.agent.replay.batch(torch.arange(6))
    assert batch.r_t.tolist() == rewards
    assert (batch.discount_t > 0).tolist() == [True, True, False, True, True, False]
    assert batch.stacks[2:5, :, 0, 0].tolist() == [[0, 0, 4, 8], [0, 0, 0, 10], [0, 0, 10, 14]]


def test_evaluation_has_the_weights_of_exactly_the_last_scheduled_step():
    run = begin(tiny(steps_per_iteration=20))  # whole games of 30 steps overrun it
    train(run, 40)
    then = run.agent.online.value.bias.clone()
    assert train(run).step == 60
    assert torch.equal(run.agent.weights()["value.bias"], then)
    assert not torch.equal(run.agent.online.value.bias, then)


class Long(Clock):
    """120 frames that pay 3 each, so a score says how many went by as no-ops."""

    started = 0

    def reset_game(self):
        self.frame, Long.started = 0, Long.started + 1

    def lives(self):
        return 0

    def game_over(self):
        return self.frame >= 120


def test_evaluation_plays_every_episode_that_it_starts_after_up_to_29_single_frames(toy):
    toy(Long)
    agent, Long.started = begin(tiny(eval_episodes=300)).agent, 0
    noops = 120 - np.array(agent.evaluate()) / 3
    assert (len(noops), Long.started, set(noops)) == (300, 300, set(range(30)))


@pytest.mark.parametrize(("noops", "starts"), [(0, {0}), (3, {0, 1, 2})])
def test_training_has_noops_only_when_asked(toy, noops, starts):
    toy(Long)
    episodes = trained(training_noops=noops, steps_per_iteration=300, min_replay_history=10**6).history.episodes
    assert {120 - episode.score / 3 for episode in episodes} == starts


def test_noops_give_breakout_all_four_of_its_serves():
    env, serves = begin(tiny(game="Breakout")).env, set()
    for _ in range(30):
        env.reset(options={"noops": 30})
        serves.add([env.step(1)[0] for _ in range(8)][-1].tobytes())
    assert len(serves) == 4


def test_evaluating_before_training_has_ended_is_refused():
    run = train(begin(tiny(eval_episodes=2)), 10)
    with pytest.raises(ConfigError, match="stopped at step 10"):
        run.evaluate()
    assert run.history.evaluation == []


def test_progress_is_short_of_the_end_until_the_last_episode_is_over():
    run = train(begin(tiny(iterations=1, steps_per_iteration=5)), 25)
    assert (run.overrunning, run.progress < 1, train(run).progress) == (True, True, 1)


def test_the_metrics_are_those_of_the_updates():
    run = train(begin(tiny(agent="drq_eps", iterations=1, min_replay_history=29, steps_per_iteration=30)))
    (point,) = run.history.metrics
    gradient = torch.cat([10 * mean.flatten() for mean in run.agent.optimiser.means])  # after one update
    assert (point["step"], point["episode_return"]) == (30, run.history.scores[0])
    assert point["gradient_norm"] == pytest.approx(float(gradient.norm()), rel=1e-3)
    assert {"loss", "q_value", "steps_per_second"} <= point.keys()


def test_network_loss_and_replay_can_each_be_replaced():
    class Linear(torch.nn.Module):
        def __init__(self, _config, observations, num_actions):
            super().__init__()
            self.layer = torch.nn.Linear(*observations.state_shape, num_actions)

        def forward(self, states, _noise):
            return self.layer(states)[..., None]

    class Newest(Replay):
        def sample(self, uniform):
            return torch.full((len(uniform),), len(self) - 1), None

    seen = []

    def toward_seven(q_tm1, *_):
        seen.append(q_tm1.detach())
        return (q_tm1 - 7).square().sum(1)

    config = ValueConfig.parse(
        {"agent": "drq_eps", "game": "CartPole-v1", "learning_rate": 0.1, "min_replay_history": 20}
    )
    train(begin(config, network=Linear, loss=toward_seven, replay=Newest), 400)
    assert all(torch.allclose(batch[0], batch[-1]) for batch in seen)
    assert seen[-1][0].tolist() == pytest.approx([7, 7], abs=0.5)


@pytest.mark.parametrize("agent", ["der", "drq_eps"])
@pytest.mark.slow
def test_it_learns_cartpole_with_its_defaults(agent):
    """params/small-environments.yaml has the whole check, with five seeds and Acrobot."""
    run = begin(ValueConfig.parse({"agent": agent, "game": "CartPole-v1", "regime": "mini", "iterations": 30}))
    while max(run.history.scores, default=0) <= 195 and run.step < 30_000:
        train(run, run.step + 500)
    assert max(run.history.scores) > 195


def test_batch_norm_acts_on_running_statistics_that_learning_moves():
    agent = trained(conv_normalization="batch", dense_normalization="batch").agent
    norm = agent.online.conv_norms[0]
    mean = norm.running_mean.clone()
    agent.best_action(np.full((4, 84, 84), 200, np.uint8))
    assert mean.any()
    assert torch.equal(norm.running_mean, mean)
    assert int(norm.num_batches_tracked) == 40  # one for each update


@pytest.mark.parametrize("rate", [10, 1e12])  # a loss that explodes, and one that overflows
@pytest.mark.parametrize("agent", ["der", "drq_eps"])
def test_a_diverged_run_counts_as_random_play_from_then_on(agent, rate):
    record = trained(
        agent=agent,
        conv_width=1,
        dense_width=512,
        learning_rate=rate,
        iterations=3,
        min_replay_history=35,
        eval_episodes=2,
    ).history
    assert (record.diverged_iteration, record.scores[1:], record.evaluation) == (1, [210, 210], [210, 210])
    assert record.scores[0] == record.episodes[0].score


def test_a_diverged_run_measures_random_play_where_no_score_is_known(toy):
    toy(Clock)
    assert trained(game="Tetris", learning_rate=1e12, min_replay_history=0).history.scores[-1] == 66


def test_a_run_that_cannot_fit_is_refused_at_the_start():
    with pytest.raises(ConfigError, match=r"needs about .* GB of memory"):
        begin(tiny(iterations=10**5, steps_per_iteration=10**5, replay_capacity=10**10))
    with pytest.raises(ConfigError, match="no cuda:99"):
        begin(tiny(device="cuda:99"))


def test_the_live_curve_draws_an_iterations_score_where_its_episodes_ended():
    run = train(begin(tiny(steps_per_iteration=5)))  # episodes of 30 steps
    assert list(curves(run).axes[0].lines[1].get_xdata()) == [30, 60]
