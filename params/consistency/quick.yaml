# The quick Figures 1 to 6 take parts of this sweep, so they share their runs.
note: >
  Quick scale, too short to test the paper: 300 agent steps stand for the 100k regime and 450 for 40M, learning starts
  after 250 steps and not 1,600, games are cut at 150 steps and not 27,000, and there are fewer games and values
notebook: train_value_agent
fixed:
  steps_per_iteration: 150
  max_episode_steps: 150  # an iteration plays whole games
  min_replay_history: 250
  eval_episodes: 0  # the figures show training returns
grid: {seed: [0, 1], game: [Asterix, Seaquest], agent: [der, drq_eps]}
parts:
  - fixed: {regime: 100k, iterations: 2}
    vary: &values
      adam_epsilon: [0.00015, 0.015]
      batch_size: [4, 32]
      update_horizon: [1, 10]
      weight_decay: [0, 0.5]
  - fixed: {regime: 40M, iterations: 3}
    vary: *values
