"""Our agents held to Dopamine's own code: frames, initial weights, exploration, augmentation and updates.

DOPAMINE=path/to/python pytest -m dopamine
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers.studies import begin, train
from scipy.stats import ks_2samp

from retune.value.agent import exploration
from retune.value.augment import augment
from retune.value.config import ValueConfig
from retune.value.environment import make_env
from retune.value.observations import ATARI

pytestmark = pytest.mark.dopamine
HELPER = Path(__file__).parents[1] / "helpers" / "in_dopamine.py"


@pytest.fixture
def dopamine(need, tmp_path):
    """Call a function of the helper, with arrays in and arrays out."""
    need(python := os.environ.get("DOPAMINE"), "the Python of an environment that has Dopamine, in DOPAMINE")

    def call(function, **given):
        np.savez(tmp_path / "in.npz", **given)
        subprocess.run([python, HELPER, function, tmp_path / "in.npz", tmp_path / "out.npz"], check=True)
        return dict(np.load(tmp_path / "out.npz"))

    return call


def default(agent, game="Asterix"):
    return ValueConfig.parse({"agent": agent, "game": game, "device": "cpu"})


@pytest.mark.parametrize("game", ["Amidar", "BankHeist", "Breakout"])
def test_an_episode_has_dopamines_frames_rewards_and_lost_lives(game, dopamine):
    env = make_env(default("drq_eps", game))
    actions = np.random.default_rng(0).integers(env.action_space.n, size=5000)
    theirs = dopamine("play", game=game, actions=actions)
    np.testing.assert_array_equal(env.reset(seed=0)[0], theirs["first"][..., 0])
    for action, *expected in zip(actions, theirs["frames"], theirs["rewards"], theirs["terminal"], strict=False):
        frame, reward, terminated, _, info = env.step(action)
        assert [reward, terminated or info["lost_life"]] == expected[1:]
        if not expected[2]:  # on a terminal step Dopamine may return an earlier screen
            np.testing.assert_array_equal(frame, expected[0][..., 0])
    assert terminated
    assert theirs["terminal"].sum() > 1


@pytest.mark.parametrize("name", ["der", "drq_eps"])
def test_initial_weights_are_drawn_as_dopamines_are(name, dopamine):
    agent = begin(default(name)).agent
    theirs = dopamine("initial_weights", der=name == "der", actions=agent.num_actions)
    for key, tensor in agent.online.state_dict().items():
        assert tensor.numel() == theirs[key].size, key
        assert ks_2samp(tensor.flatten().numpy().round(7), theirs[key].ravel().round(7)).pvalue > 1e-3, key


def test_drq_explores_on_dopamines_schedule(dopamine):
    steps, config = np.arange(0, 10_000, 50), default("drq_eps")
    ours = [exploration(config, step) for step in steps]
    np.testing.assert_allclose(ours, dopamine("exploration", steps=steps)["epsilon"], atol=1e-6)


def test_augmentation_shifts_and_scales_as_dopamines_does(dopamine):
    """The channels hold a pixel's row, its column, a constant and noise, so an output tells which draws made it."""
    count, (rows, columns) = 1000, np.indices((84, 84))
    image = np.stack([rows, columns, np.full_like(rows, 255), np.random.default_rng(0).integers(256, size=(84, 84))])
    stacks = torch.from_numpy(image.astype(np.uint8)).expand(count, -1, -1, -1).contiguous()

    def draws(images):
        scales = images[:, 2, 42, 42]
        return (255 * images[:, :2, 42, 42] / scales[:, None]).round() - 42, scales

    theirs = torch.from_numpy(dopamine("augmentation", images=stacks.movedim(1, -1))["images"]).movedim(-1, 1)
    shifts, scales = draws(theirs)
    torch.testing.assert_close(augment(stacks, ATARI, (shifts + 4.5) / 8, (scales - 1) / 0.05), theirs)

    torch.manual_seed(0)
    own_shifts, own_scales = draws(augment(stacks, ATARI, torch.rand(count, 2), torch.randn(count)))
    assert own_shifts.unique(dim=0).tolist() == shifts.unique(dim=0).tolist()
    assert ks_2samp(own_shifts.flatten(), shifts.flatten()).pvalue > 1e-3
    assert ks_2samp(own_scales, scales).pvalue > 1e-3


@pytest.mark.parametrize("name", ["der", "drq_eps"])
def test_three_updates_equal_dopamines(name, dopamine):
    agent = train(begin(default(name)), 1500).agent
    start = {key: tensor.numpy().copy() for key, tensor in agent.online.state_dict().items()}
    torch.manual_seed(0)
    draws, batches = [], []
    for _ in range(3):
        uniform, normal = torch.rand_like(agent.uniform), torch.randn_like(agent.normal)
        indices, weights = agent.replay.sample(uniform[0])[0], torch.rand(32) if name == "der" else None
        indices[0] = agent.replay.batch(torch.arange(len(agent.replay))).discount_t.argmin()  # a lost life
        stacks, a_tm1, r_t, discount_t = agent.replay.batch(indices)
        if name == "drq_eps":  # both get the same augmented images
            stacks = 255 * augment(stacks, agent.observations, uniform[1:].flatten(0, 1), normal.flatten())
        s_tm1, s_t = stacks.permute(0, 2, 3, 1).chunk(2)
        draws.append((uniform, normal, (indices, weights)))
        batches.append((s_tm1, a_tm1, s_t, r_t, discount_t == 0, torch.ones(32) if weights is None else weights))
    names = "s_tm1", "a_tm1", "s_t", "r_t", "terminal", "weights"
    given = dict(zip(names, map(np.stack, zip(*batches, strict=True)), strict=True))
    assert given["terminal"].any()
    assert given["r_t"].any()

    theirs = dopamine("updates", der=name == "der", actions=agent.num_actions, **start, **given)
    for (uniform, normal, sample), noise, losses in zip(draws, theirs["normal"], theirs["losses"], strict=True):
        agent.uniform.copy_(uniform)
        agent.normal.copy_(torch.from_numpy(noise) if name == "der" else normal)
        agent.replay.sample = lambda _, sample=sample: sample
        np.testing.assert_allclose(agent.losses(agent.replay.batch(sample[0])).detach(), losses, rtol=1e-3, atol=1e-5)
        agent.update()
    for key, tensor in agent.online.state_dict().items():
        assert np.linalg.norm(tensor.numpy() - theirs[key]) <= 0.01 * np.linalg.norm(theirs[key] - start[key]), key
