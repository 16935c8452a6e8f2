"""Outside Atari, DER's atoms span the returns, or the run stops."""

import gymnasium
import numpy as np
import pytest
from helpers.studies import begin, tiny, train

from retune.errors import ConfigError
from retune.value.support import require_support


class Prize(gymnasium.Env):
    """One step, one number to observe, and 150 or 200 to win."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, shape=()), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.float32(1), {}

    def step(self, action):
        return np.float32(0), 150.0 + 50 * action, True, False, {}


gymnasium.register("Prize-v0", Prize)


def test_returns_beyond_the_atoms_stop_der_and_wider_atoms_learn_them():
    prize = {"game": "Prize-v0", "conv_width": 1, "iterations": 1, "batch_size": 16, "learning_rate": 0.01}
    with pytest.raises(ConfigError, match=r"max_return: .* size (150|200), .* ±100"):
        train(begin(tiny(**prize)))
    run = train(begin(tiny(**prize, max_return=400, steps_per_iteration=300, exploration_epsilon=0.5)))
    assert run.agent.evaluate(3) == [200] * 3
    assert len(train(begin(tiny(**prize, agent="drq_eps"))).history.scores) == 1


def test_it_is_the_discounted_return_from_any_step_that_counts():
    config = tiny(game="CartPole-v1", conv_width=1)
    assert require_support([1] * 5000, config) is require_support([-1] * 5000, config) is None
    with pytest.raises(ConfigError, match="size 120"):
        require_support([0] * 500 + [100, -120], config)
