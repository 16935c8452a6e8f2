# Nothing scores in the first 150 steps of Gopher, so this figure has longer games than quick.yaml.
note: >
  Quick scale, too short to test the paper: 1,200 agent steps stand for 40M frames, learning starts after 1,000 steps
  and not 1,600, games are cut at 400 steps and not 27,000, and there are fewer values
notebook: train_value_agent
fixed:
  agent: der
  game: Gopher
  regime: 40M
  iterations: 3
  steps_per_iteration: 400
  max_episode_steps: 400
  min_replay_history: 1000
  eval_episodes: 0
grid: {seed: [0, 1]}
vary:
  adam_epsilon: [0.00015, 0.015]
  batch_size: [4, 32]
  discount: [0.9, 0.99]
  update_horizon: [1, 10]
  weight_decay: [0, 0.5]
