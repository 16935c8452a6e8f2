import itertools
from statistics import fmean

import numpy as np
import pytest
import torch
from helpers.studies import tiny
from helpers.toys import Clock, Cue

from retune.config import EXECUTION
from retune.errors import ConfigError
from retune.value.config import ValueConfig
from retune.value.evaluation import evaluate
from retune.value.trainer import ValueTrainer, exploration


def trained(**changes):
    trainer = ValueTrainer(tiny(**changes))
    list(trainer.train())
    list(trainer.evaluate())
    return trainer


def fingerprint(trainer):
    return trainer.record, torch.cat([tensor.flatten() for tensor in trainer.weights().values()]).tolist()


@pytest.mark.parametrize("agent", ["der", "drq_eps"])
def test_it_learns_a_pixel_task_to_its_optimum(toy, agent):
    toy(Cue)
    fast = {"learning_rate": 1e-3, "update_horizon": 1, "discount": 0.5, "batch_size": 16, "eval_episodes": 20}
    trainer = trained(
        agent=agent, iterations=1, steps_per_iteration=600, max_episode_steps=Cue.STEPS, target_update_period=20, **fast
    )
    assert fmean(trainer.record.evaluation) > 0.97 * Cue.STEPS


CHANGES = {
    "agent": "drq_eps", "game": "Alien", "seed": 1, "iterations": 3, "steps_per_iteration": 89, "max_episode_steps": 85,
    "eval_episodes": 1, "sticky_actions": 0.5, "adam_epsilon": 1, "learning_rate": 1e-3, "weight_decay": 0.5,
    "batch_size": 8, "discount": 0.5, "update_horizon": 3, "update_period": 2, "target_update_period": 5,
    "exploration_epsilon": 0.5, "min_replay_history": 170, "replay_capacity": 10, "reward_clipping": False,
    "num_atoms": 11, "conv_activation": "elu", "dense_activation": "elu", "conv_normalization": "layer",
    "dense_normalization": "batch", "conv_width": 0.5, "conv_layers": 2, "conv_blocks": 2, "dense_width": 16,
    "dense_layers": 2,
}  # fmt: skip


def test_every_parameter_changes_the_run_and_nothing_else_does():
    assert CHANGES.keys() == ValueConfig.model_fields.keys() - EXECUTION - {"regime"}
    base = {"game": "MsPacman", "steps_per_iteration": 90, "max_episode_steps": 90, "min_replay_history": 160}
    base["exploration_epsilon"] = 0.9  # stickiness only shows when the action changes
    plain = fingerprint(trained(**base))
    assert fingerprint(trained(**base, checkpoint_seconds=1, runs_dir="elsewhere")) == plain
    for name, value in CHANGES.items():
        assert fingerprint(trained(**base | {name: value})) != plain, name


def test_updates_and_target_copies_keep_their_periods():
    trainer = ValueTrainer(tiny(update_period=3, target_update_period=12))
    agent, updates, equal = trainer.agent, [], []
    for step in itertools.islice(trainer.train(), 50):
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
    trainer = trained(steps_per_iteration=7, update_horizon=1, reward_clipping=clipping)
    assert trainer.record.episodes == [(0, 6, 6, 66), (0, 12, 6, 66), (1, 18, 6, 66), (1, 24, 6, 66)]
    assert trainer.record.scores == [66, 66]
    batch = trainer.agent.replay.batch(torch.arange(6))
    assert batch.r_t.tolist() == rewards
    assert (batch.discount_t > 0).tolist() == [True, True, False, True, True, False]
    assert batch.stacks[2:5, :, 0, 0].tolist() == [[0, 0, 4, 8], [0, 0, 0, 10], [0, 0, 10, 14]]


def test_evaluation_has_the_weights_of_exactly_the_last_scheduled_step():
    trainer = ValueTrainer(tiny(steps_per_iteration=20))  # whole games of 30 steps overrun it
    steps = trainer.train()
    list(itertools.islice(steps, 40))
    then = trainer.agent.online.value.bias.clone()
    assert list(steps)[-1] == 60
    assert torch.equal(trainer.weights()["value.bias"], then)
    assert not torch.equal(trainer.agent.online.value.bias, then)


def test_evaluation_plays_every_game_that_it_starts_after_up_to_29_noops(toy):
    class Long(Clock):
        started = 0

        def reset_game(self):
            self.frame, Long.started = 0, Long.started + 1

        def lives(self):
            return 0

        def game_over(self):
            return self.frame >= 4 * 30

    toy(Long)
    trainer = ValueTrainer(tiny(eval_episodes=150))
    Long.started = 0
    games = evaluate(trainer.agent.online, trainer.config, np.random.SeedSequence(0))
    with pytest.raises(StopIteration) as end:
        while True:
            next(games)
    noops = 30 - np.array(end.value.value) / 12
    assert (len(noops), Long.started, noops.min(), noops.max()) == (
        150,
        150 + 20,
        0,
        29,
    )  # 20 consoles open with a reset


def test_batch_norm_acts_on_running_statistics_that_learning_moves():
    agent = trained(conv_normalization="batch", dense_normalization="batch").agent
    norm = agent.online.conv_norms[0]
    mean = norm.running_mean.clone()
    agent.act(np.full((4, 84, 84), 200, np.uint8))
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
    ).record
    assert (record.diverged_iteration, record.scores[1:], record.evaluation) == (1, [210, 210], [210, 210])
    assert record.scores[0] == record.episodes[0].score


def test_a_diverged_run_measures_random_play_where_no_score_is_known(toy):
    toy(Clock)
    assert trained(game="Tetris", learning_rate=1e12, min_replay_history=0).record.scores[-1] == 66


def test_a_run_that_cannot_fit_is_refused_at_the_start():
    with pytest.raises(ConfigError, match=r"needs about .* GB of memory"):
        ValueTrainer(tiny(iterations=10**5, steps_per_iteration=10**5, replay_capacity=10**10))
    with pytest.raises(ConfigError, match="no cuda:99"):
        ValueTrainer(tiny(device="cuda:99"))
