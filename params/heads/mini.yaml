# The paper's study in MinAtar: three agents in three games, with five seeds. These runs come with retune.
notebook: train_attention_agent
grid:
  seed: [0, 1, 2, 3, 4]
  game: [MinAtar/Breakout-v1, MinAtar/SpaceInvaders-v1, MinAtar/Seaquest-v1]
parts:
  - fixed: {agent: tda, heads: 4}
  - fixed: {agent: dtda}
    grid: {heads: [4, 8]}
