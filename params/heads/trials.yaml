# What the paper leaves open, one reading at a time. In Breakout a blind agent scores next to nothing.
notebook: train_attention_agent
fixed:
  game: Breakout
  seed: 100
  iterations: 6
  steps_per_iteration: 100_000
  eval_episodes: 20
  snapshot_games: 0
parts:
  - vary: {lost_life_terminal: [true, false], parallel_games: [4, 8, 16]}
  - fixed: {feed_queries: true, centre_answers: false}
