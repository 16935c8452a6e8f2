"""Q-learning in one file, in CleanRL's manner. It knows nothing of retune, and logs to its working folder."""

import argparse
import csv
from pathlib import Path

import gymnasium as gym
import numpy as np


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env-id", default="FrozenLake-v1")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--total-timesteps", type=int, default=20_000)
    parser.add_argument("--learning-rate", type=float, default=0.05)
    parser.add_argument("--gamma", type=float, default=0.99)
    parser.add_argument("--epsilon", type=float, default=0.1)
    return parser.parse_args()


if __name__ == "__main__":
    args = parse_args()
    rng = np.random.default_rng(args.seed)
    env = gym.make(args.env_id, max_episode_steps=100)
    q = np.zeros((env.observation_space.n, env.action_space.n))

    with Path("episodes.csv").open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["global_step", "episodic_return"])
        state, _ = env.reset(seed=args.seed)
        episodic_return = 0.0
        for global_step in range(1, args.total_timesteps + 1):
            best = np.flatnonzero(q[state] == q[state].max())
            action = rng.integers(env.action_space.n) if rng.random() < args.epsilon else best[rng.integers(len(best))]
            next_state, reward, terminated, truncated, _ = env.step(int(action))

            target = reward if terminated else reward + args.gamma * q[next_state].max()
            q[state, action] += args.learning_rate * (target - q[state, action])

            state, episodic_return = next_state, episodic_return + reward
            if terminated or truncated:
                log.writerow([global_step, episodic_return])
                state, _ = env.reset()
                episodic_return = 0.0
