"""Dopamine's DER or DrQ(ε), to be timed in an environment with `pip install dopamine-rl==4.1.2`.

Its Atari-100k agent does not start in that release, so this times the full Rainbow agent that it derives from.
The network and the update are the same, but DrQ(ε) goes without augmentation, which flatters Dopamine.
"""

import itertools
import sys
from collections.abc import Iterator
from typing import Any
from unittest.mock import Mock

from turns import take_turns

_HISTORY = 200
_DEFAULT_SHAPE = {"conv_width": 1, "dense_width": 512, "conv_normalization": "none", "dense_normalization": "none"}


def network(conv_width: float, dense_width: int, conv_normalization: str, dense_normalization: str) -> Any:
    """Dopamine's own layers in its own order. Its network has no options for widths or for layer normalisation."""
    import jax.numpy as jnp
    from dopamine.discrete_domains import atari_lib
    from dopamine.jax import networks
    from flax import linen
    from jax import random

    def activate(x: Any, normalization: str) -> Any:
        return linen.relu({"none": lambda same: same, "layer": linen.LayerNorm()}[normalization](x))

    class Resized(networks.FullRainbowNetwork):
        @linen.compact
        def __call__(self, x: Any, support: Any, eval_mode: bool = False, key: Any = None) -> Any:
            x = networks.preprocess_atari_inputs(x)
            for channels, side, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
                x = activate(linen.Conv(round(channels * conv_width), (side, side), stride)(x), conv_normalization)
            dense = networks.feature_layer(random.PRNGKey(0) if key is None else key, self.noisy, eval_mode)
            x = activate(dense(x.reshape(-1), dense_width), dense_normalization)
            advantage = dense(x, self.num_actions * self.num_atoms).reshape(self.num_actions, self.num_atoms)
            logits = dense(x, self.num_atoms) + advantage - advantage.mean(0)
            if not self.distributional:
                return atari_lib.DQNNetworkType(logits[:, 0])
            probabilities = linen.softmax(logits)
            return atari_lib.RainbowNetworkType(jnp.sum(support * probabilities, 1), logits, probabilities)

    return Resized


def training_steps(agent: str, game: str, batch_size: int = 32, update_period: int = 1, **shape: Any) -> Iterator[int]:
    import gin
    from dopamine.discrete_domains.atari_lib import create_atari_environment
    from dopamine.jax.agents.full_rainbow.full_rainbow_agent import JaxFullRainbowAgent

    der = agent == "der"
    gin.parse_config(f"""
        AtariPreprocessing.terminal_on_life_loss = True
        JaxDQNAgent.min_replay_history = {_HISTORY}
        JaxDQNAgent.target_update_period = {2000 if der else 1}
        JaxDQNAgent.update_horizon = 10
        JaxDQNAgent.update_period = {update_period}
        PrioritizedSamplingDistribution.max_capacity = 100000
        ReplayBuffer.batch_size = {batch_size}
        ReplayBuffer.max_capacity = 100000
    """)
    env = create_atari_environment(game, sticky_actions=False)
    kind = {"num_atoms": 51, "replay_scheme": "prioritized"} if der else {"num_atoms": 1, "replay_scheme": "uniform"}
    kind |= {"network": network(**_DEFAULT_SHAPE | shape)} if shape else {}
    learner = JaxFullRainbowAgent(env.action_space.n, noisy=der, distributional=der, seed=0, **kind)
    frame, count = env.reset(), itertools.count()
    while True:
        action, terminal = learner.begin_episode(frame), False
        while not terminal:
            if (step := next(count)) > _HISTORY + 30 and step % update_period == 0:  # once the update is compiled
                yield step
            frame, reward, terminal, _ = env.step(int(action))
            action = learner.end_episode(reward) if terminal else learner.step(reward, frame)
        frame = env.reset() if env.game_over else frame


if __name__ == "__main__":
    unused = ("baselines", "baselines.common", "tensorflow_probability", "tensorflow_probability.substrates")
    sys.modules.update({name: Mock() for name in unused})  # Dopamine imports these, and a fresh install lacks them
    take_turns(training_steps)
