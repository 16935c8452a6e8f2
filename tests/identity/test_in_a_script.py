"""A user's own loop and wrappers, in a plain script that opens a Run."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from helpers.notebooks import BRIEF

from retune.environments.resumable import ResumableEnv
from retune.runs.folder import run_folders
from retune.value.agent import ValueAgent
from retune.value.config import ValueConfig
from retune.value.environment import make_env

SCRIPT = f"""
import os, random, signal
import numpy as np
import torch
from retune.environments.resumable import ResumableEnv
from retune.errors import ConfigError, Stopped
from retune.notebook.run import Run
from retune.value.agent import ValueAgent
from retune.value.config import ValueConfig
from retune.value.environment import make_env

def train(env, agent, run, stop_at, counting):
    lazy, layer = 0, agent.online.hidden[0]
    while run.training():
        if run.episode_over:
            agent.begin_episode(env.reset()[0])
        action = agent.act() ^ (random.random() + np.random.rand() + float(torch.rand(())) < 1)
        lazy += counting
        agent.learn()
        observation, reward, terminated, truncated, info = env.step(action)
        agent.observe(action, reward, observation, terminated, truncated, info)
        run.record(info)
        if run.step == stop_at:
            os.kill(os.getpid(), signal.SIGINT)

tries = [("whole", 0, 0), ("broken", 40, 0), ("broken", 0, 0), ("lost", 40, 1), ("lost", 0, 1)]
for runs_dir, stop_at, counting in tries:
    random.seed(0), np.random.seed(0), torch.manual_seed(0)
    config = ValueConfig.parse({BRIEF} | {{"game": "CartPole-v1", "runs_dir": runs_dir}})
    env = ResumableEnv(lambda: make_env(config), config.env_seed)
    agent = ValueAgent(config, env)
    try:
        with Run(config, env, agent) as run:
            train(env, agent, run, stop_at, counting)
            run.evaluate()
    except (Stopped, ConfigError) as error:
        print(error)
    print("tape:", agent._update.enabled)
"""


@pytest.mark.slow
def test_an_own_loop_continues_exactly_or_says_what_the_checkpoint_lacks(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    said = subprocess.check_output([sys.executable, "mine.py"], cwd=tmp_path, text=True)
    (whole,), (broken,), (lost,) = (run_folders(tmp_path / name) for name in ("whole", "broken", "lost"))
    assert ("continues from step 40" in said, broken.record()) == (True, whole.record())
    assert ("The loop remembers lazy," in said, lost.state()) == (True, "interrupted")
    assert "tape: True" not in said


def test_evaluation_begins_with_the_statistics_that_a_wrapper_gathered_in_training():
    config = ValueConfig.parse(BRIEF | {"game": "CartPole-v1"})

    def normalised():
        return ResumableEnv(lambda: gymnasium.wrappers.NormalizeObservation(make_env(config)), 0)

    trained, reopened = normalised(), normalised()
    for _ in range(20):
        trained.reset()
        trained.step(0)
    reopened.adopt(trained.statistics())
    for other in (trained.sibling(1), reopened.sibling(1)):
        assert other.env.obs_rms.count == trained.env.obs_rms.count > 39
        np.testing.assert_allclose(other.env.obs_rms.mean, trained.env.obs_rms.mean, rtol=1e-6)


def test_large_rewards_are_no_divergence():
    config = ValueConfig.parse(BRIEF | {"game": "CartPole-v1", "agent": "drq_eps", "min_replay_history": 1})
    agent, observation = ValueAgent(config, ResumableEnv(lambda: make_env(config), 0)), np.zeros(4, np.float32)
    for _ in range(30):
        agent.begin_episode(observation)
        agent.observe(0, 1e8, observation, True, False, {})
        agent.learn()
    assert (agent.metrics()["loss"] > 9e7, agent.diverged) == (True, False)
