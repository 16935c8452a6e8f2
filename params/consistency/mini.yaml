# The paper's question in three small environments, where a laptop's runs learn something.
note: >
  Mini scale: small environments and small networks, for 10,000 steps. It asks the paper's question, and does not test
  the paper's answer for Atari
notebook: train_value_agent
fixed:
  regime: mini
  eval_episodes: 0  # the figures show training returns
grid: {seed: [0, 1, 2, 3, 4], agent: [drq_eps, der], game: [retune/Catch-v0, CartPole-v1, Acrobot-v1]}
vary:
  batch_size: [4, 32, 64]
  learning_rate: [0.0001, 0.001, 0.01]
  update_horizon: [1, 3, 10]
