import gc
import multiprocessing
import os
import signal

import gymnasium as gym
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from gymnasium.utils.env_checker import check_env
from helpers.toys import Clock

from retune.environments.atari import AtariEnv
from retune.environments.catch import Catch
from retune.environments.frames import crop, shrink
from retune.environments.parallel import ParallelEnvs
from retune.environments.registry import make_registered
from retune.environments.resumable import ResumableEnv
from retune.errors import ConfigError
from retune.runs import checkpoint


def started(game, seed=0, **options):
    env = AtariEnv(game, **options)
    env.reset(seed=seed)
    return env


@pytest.mark.filterwarnings("ignore:.*Not able to test alternative render modes")
@pytest.mark.parametrize("make", [lambda: AtariEnv("Breakout", sticky_actions=0.25, noops=30), Catch])
def test_our_environments_pass_gymnasiums_checker(make):
    check_env(env := make())
    assert gym.wrappers.FrameStackObservation(env, 2).reset(seed=0)[0].shape == (2, *env.observation_space.shape)


@pytest.mark.parametrize("game", ["Pong", "Alien"])
def test_frames_and_rewards_equal_those_of_ales_own_preprocessing(game):
    theirs = AtariVectorEnv(game.lower(), 1, num_threads=1, noop_max=0, use_fire_reset=False, reward_clipping=False)
    env, rewards = started(game), 0
    theirs.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=150):
        (stack,), (reward,), *_ = theirs.step(np.array([action]))
        frame, ours, *_ = env.step(action)
        assert ours == reward
        np.testing.assert_array_equal(frame, stack[-1])
        rewards += abs(reward)
    assert rewards > 0


def test_a_lost_life_ends_the_step_early_but_not_the_episode(toy):
    toy(Clock)
    env = started("Pong", stop_at_lost_life=True)
    _, rewards, terminated, _, infos = zip(*(env.step(0) for _ in range(6)), strict=True)  # frames 4, 8, 10, 14, 18, 22
    assert rewards == (12, 12, 6, 12, 12, 12)
    assert [info["lost_life"] for info in infos] == [False, False, True, False, False, True]
    assert (terminated, infos[-1]["raw_return"]) == ((False,) * 5 + (True,), 66)


def test_a_truncation_is_not_a_termination(toy):
    toy(Clock)
    env = started("Pong", max_episode_steps=2)
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_stickiness_applies_to_each_frame(toy):
    toy(Clock)
    env, late = started("Pong", sticky_actions=0.25), []
    for _ in range(3000):
        env.reset()
        env.step(1)
        late.append(env._ale.pressed[-4:].count(0))
    # The old action survives k frames with probability 0.25 ** k.
    np.testing.assert_allclose([np.mean(np.array(late) >= k) for k in (1, 2)], [0.25, 0.0625], atol=0.02)


ATARI = {
    game: lambda game=game: AtariEnv(game, sticky_actions=0.25, noops=5, max_episode_steps=130)
    for game in ("Breakout", "SpaceInvaders", "Seaquest", "Qbert")
}
OTHERS = {
    "CartPole": lambda: make_registered("CartPole-v1", 100),
    "MinAtar": lambda: make_registered("MinAtar/Breakout-v1", 100),
    "a wrapper with a memory": lambda: gym.wrappers.NormalizeObservation(make_registered("Acrobot-v1", 20)),
    "wrapped Atari": lambda: gym.wrappers.NormalizeReward(
        AtariEnv("Asterix", sticky_actions=0.25, max_episode_steps=40)
    ),
}


@pytest.mark.parametrize("name", [*ATARI, *OTHERS])
def test_a_restored_environment_plays_on_exactly(name):
    first, second = (ResumableEnv((ATARI | OTHERS)[name], 7) for _ in range(2))
    rng = np.random.default_rng(0)
    first.reset()
    for _ in range(6):
        second.restore(first.state())
        for action in rng.integers(first.action_space.n, size=30).tolist():
            np.testing.assert_equal(step := first.step(action), second.step(action))
            if "episode" in step[4]:
                np.testing.assert_equal(first.reset(), second.reset())


def test_an_environment_that_does_not_repeat_itself_is_not_resumed_silently():
    def unseeded():
        noise = np.random.default_rng()
        return gym.wrappers.TransformObservation(make_registered("CartPole-v1", 9), lambda x: x + noise.random(), None)

    env = ResumableEnv(unseeded, 0)
    env.reset()
    with pytest.raises(ConfigError, match="did not repeat itself"):
        ResumableEnv(unseeded, 0).restore(env.state())


def test_the_score_is_raw_under_a_wrapper_that_reshapes_rewards():
    env = ResumableEnv(lambda: gym.wrappers.TransformReward(make_registered("CartPole-v1", 5), lambda r: -3 * r), 0)
    env.reset()
    _, reward, _, truncated, info = [env.step(step % 2) for step in range(5)][-1]
    assert (reward, truncated, info["episode"]) == (-3, True, {"r": 5, "l": 5})


def test_frames_have_the_papers_sizes():
    screen = np.zeros((210, 160), np.uint8)
    assert (shrink(screen).shape, crop(screen).shape) == ((84, 84), (206, 158))


def seaquests(processes, wrap=lambda env: env):
    def make():
        return wrap(AtariEnv("Seaquest", sticky_actions=0.25, max_episode_steps=12))

    return ParallelEnvs(make, 3, np.random.SeedSequence(1), processes)


@pytest.mark.parametrize("wrap", [lambda env: env, gym.wrappers.NormalizeReward], ids=["bare", "wrapped"])
def test_several_processes_play_the_episodes_of_one_and_resume_each_others_checkpoints(wrap, tmp_path):
    one, several, rng = seaquests(1, wrap), seaquests(2, wrap), np.random.default_rng(0)
    np.testing.assert_equal(one.reset(), several.reset())
    for processes in (3, 1):
        for actions in rng.integers(18, size=(17, 3)):
            np.testing.assert_equal(one.step(actions), several.step(actions))
        checkpoint.save(tmp_path / "checkpoint.zip", several.state())
        with checkpoint.load(tmp_path / "checkpoint.zip") as state:
            (several := seaquests(processes, wrap)).restore(state)
    np.testing.assert_equal(one.step(actions), several.step(actions))


def test_a_forks_error_arrives_and_it_outlasts_an_interrupt_but_not_its_environments():
    before = set(multiprocessing.active_children())
    envs = seaquests(2)
    (fork,) = set(multiprocessing.active_children()) - before
    envs.reset()
    os.kill(fork.pid, signal.SIGINT)
    with pytest.raises(IndexError):
        envs.step(np.array([0, 0, 99]))
    assert len(envs.state()["envs"]) == 3
    del envs
    gc.collect()
    assert not fork.is_alive()


def test_a_fork_leaves_its_parents_garbage_alone(tmp_path):
    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            (tmp_path / str(os.getpid())).touch()

    parent = os.getpid()

    def make():
        if os.getpid() != parent:
            gc.collect()
        return gym.make("CartPole-v1")

    gc.disable()
    try:
        Garbage()
        ParallelEnvs(make, 2, np.random.SeedSequence(0), 2).reset()
    finally:
        gc.enable()
    gc.collect()
    assert [file.name for file in tmp_path.iterdir()] == [str(parent)]
