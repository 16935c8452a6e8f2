# Do the attention agents learn? Each is tested beside random play and its own untrained self.
note: 1,000,000 steps against the paper's 16.8M, with 8 parallel games for 16
notebook: train_attention_agent
fixed:
  game: Seaquest
  seed: 0
  iterations: 10
  steps_per_iteration: 100_000
  parallel_games: 8  # half of the default, so that a short run gets twice the updates
  snapshot_period: 2
  baselines: true
parts:
  - fixed: {agent: tda, heads: 4}
  - fixed: {agent: dtda}
    grid: {heads: [4, 8]}
