"""Stable-Baselines3's DQN, to be timed with the hidden layers, batch and updates a step of our DrQ(ε)."""

import itertools
from collections.abc import Iterator

import torch
from stable_baselines3 import DQN
from turns import take_turns

from retune.value.config import ValueConfig


def training_steps(agent: str, game: str) -> Iterator[int]:
    torch.set_num_threads(1)
    ours = ValueConfig.parse({"agent": agent, "game": game})
    model = DQN(
        "MlpPolicy",
        game,
        learning_rate=ours.learning_rate,
        batch_size=ours.batch_size,
        train_freq=ours.update_period,
        target_update_interval=ours.target_update_period,
        exploration_initial_eps=ours.exploration_epsilon,
        exploration_final_eps=ours.exploration_epsilon,
        policy_kwargs={"net_arch": [ours.dense_width] * ours.dense_layers},
        device="cpu",
        seed=0,
    )
    model.learn(200)
    return (model.learn(100, reset_num_timesteps=False).num_timesteps for _ in itertools.count())


if __name__ == "__main__":
    take_turns(training_steps)
