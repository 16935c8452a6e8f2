"""Three updates of each agent, held to Dopamine's own from the same weights, noise and batches.

DOPAMINE=path/to/python pytest -m dopamine
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers.studies import begin, train

from retune.value.augment import augment
from retune.value.config import ValueConfig

HELPER = Path(__file__).parents[1] / "helpers" / "dopamine_updates.py"


@pytest.mark.dopamine
@pytest.mark.parametrize("name", ["der", "drq_eps"])
def test_three_updates_equal_dopamines(name, need, tmp_path):
    need(python := os.environ.get("DOPAMINE"), "the Python of an environment that has Dopamine, in DOPAMINE")
    agent = train(begin(ValueConfig.parse({"agent": name, "game": "Asterix", "device": "cpu"})), 1500).agent
    start = {key: tensor.numpy().copy() for key, tensor in agent.online.state_dict().items()}
    torch.manual_seed(0)
    draws, batches = [], []
    for _ in range(3):
        uniform, normal = torch.rand_like(agent.uniform), torch.randn_like(agent.normal)
        indices, weights = agent.replay.sample(uniform[0])[0], torch.rand(32) if name == "der" else None
        indices[0] = agent.replay.batch(torch.arange(len(agent.replay))).discount_t.argmin()  # a lost life
        stacks, a_tm1, r_t, discount_t = agent.replay.batch(indices)
        if name == "drq_eps":  # Dopamine gets the images after our augmentation, which its full Rainbow agent lacks
            stacks = 255 * augment(stacks, agent.observations, uniform[1:].flatten(0, 1), normal.flatten())
        s_tm1, s_t = stacks.permute(0, 2, 3, 1).chunk(2)
        draws.append((uniform, normal, (indices, weights)))
        batches.append((s_tm1, a_tm1, s_t, r_t, discount_t == 0, torch.ones(32) if weights is None else weights))
    names = "s_tm1", "a_tm1", "s_t", "r_t", "terminal", "weights"
    given = dict(zip(names, map(np.stack, zip(*batches, strict=True)), strict=True))
    assert given["terminal"].any()
    assert given["r_t"].any()
    np.savez(tmp_path / "in.npz", der=name == "der", actions=agent.num_actions, **start, **given)
    subprocess.run([python, HELPER, tmp_path / "in.npz", tmp_path / "out.npz"], check=True)

    theirs = np.load(tmp_path / "out.npz")
    for (uniform, normal, sample), noise, losses in zip(draws, theirs["normal"], theirs["losses"], strict=True):
        agent.uniform.copy_(uniform)
        agent.normal.copy_(torch.from_numpy(noise) if name == "der" else normal)
        agent.replay.sample = lambda _, sample=sample: sample
        np.testing.assert_allclose(agent.losses(agent.replay.batch(sample[0])).detach(), losses, rtol=1e-3, atol=1e-5)
        agent.update()
    for key, tensor in agent.online.state_dict().items():
        assert np.linalg.norm(tensor.numpy() - theirs[key]) <= 0.01 * np.linalg.norm(theirs[key] - start[key]), key
