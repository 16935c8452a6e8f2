# Must PPO's learning rate and rollout length be tuned again in another environment?
notebook: ../../notebooks/examples/ppo.ipynb
grid: {env_id: [CartPole-v1, Acrobot-v1], seed: [0, 1, 2]}
vary:
  learning_rate: [3e-5, 3e-4, 3e-3]
  n_steps: [128, 512]
