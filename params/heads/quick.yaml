# The same study, cut down to minutes.
note: >
  Quick scale, too short to test the paper: 2 parallel games and not 8, games cut at 120 steps and not 27,000, and
  4 test games and not 100
notebook: train_attention_agent
fixed:
  iterations: 3
  steps_per_iteration: 240
  parallel_games: 2
  max_episode_steps: 120
  eval_episodes: 4
  snapshot_period: 1
  snapshot_games: 1
  baselines: false
grid: {seed: [0, 1], game: [Breakout, SpaceInvaders, Seaquest]}
parts:
  - fixed: {agent: tda, heads: 4}
  - fixed: {agent: dtda}
    grid: {heads: [4, 8]}
