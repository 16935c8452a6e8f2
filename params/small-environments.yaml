# Do both agents learn outside Atari with their defaults? The last episode of each iteration runs over, so ten
# iterations of 2,500 steps end within 30,000.
notebook: train_value_agent
fixed: {iterations: 10, steps_per_iteration: 2500, eval_episodes: 0}
grid: {agent: [drq_eps, der], game: [CartPole-v1, Acrobot-v1], seed: [0, 1, 2, 3, 4]}
