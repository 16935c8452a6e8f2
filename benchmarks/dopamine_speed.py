"""Dopamine's DER or DrQ(ε), to be timed in an environment with `pip install dopamine-rl==4.1.2`.

`make bench` runs `dopamine_speed.py der|drq_eps`, which takes turns.

Its Atari-100k agent does not start in that release, so this times the full Rainbow agent that it derives from.
The network and the update are the same, but DrQ(ε) goes without augmentation, which flatters Dopamine.
"""

import itertools
import sys
from collections.abc import Iterator
from unittest.mock import Mock

from turns import take_turns

_HISTORY = 200


def training_steps(der: bool) -> Iterator[int]:
    unused = ("baselines", "baselines.common", "tensorflow_probability", "tensorflow_probability.substrates")
    sys.modules.update({name: Mock() for name in unused})  # Dopamine imports these, and a fresh install lacks them
    import gin
    from dopamine.discrete_domains.atari_lib import create_atari_environment
    from dopamine.jax.agents.full_rainbow.full_rainbow_agent import JaxFullRainbowAgent

    gin.parse_config(f"""
        AtariPreprocessing.terminal_on_life_loss = True
        JaxDQNAgent.min_replay_history = {_HISTORY}
        JaxDQNAgent.target_update_period = {2000 if der else 1}
        JaxDQNAgent.update_horizon = 10
        JaxDQNAgent.update_period = 1
        PrioritizedSamplingDistribution.max_capacity = 100000
        ReplayBuffer.batch_size = 32
        ReplayBuffer.max_capacity = 100000
    """)
    game = create_atari_environment("Asterix", sticky_actions=False)
    kind = {"num_atoms": 51, "replay_scheme": "prioritized"} if der else {"num_atoms": 1, "replay_scheme": "uniform"}
    agent = JaxFullRainbowAgent(game.action_space.n, noisy=der, distributional=der, seed=0, **kind)
    frame, count = game.reset(), itertools.count()
    while True:
        action, terminal = agent.begin_episode(frame), False
        while not terminal:
            yield next(count)
            frame, reward, terminal, _ = game.step(int(action))
            action = agent.end_episode(reward) if terminal else agent.step(reward, frame)
        frame = game.reset() if game.game_over else frame


if __name__ == "__main__":
    steps = training_steps(sys.argv[1] == "der")
    list(itertools.islice(steps, _HISTORY + 50))  # until the update is compiled
    take_turns(steps)
