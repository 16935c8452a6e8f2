# A control for mini.yaml, which the paper lacks: is one head enough? These runs come with retune.
notebook: train_attention_agent
fixed: {agent: tda, heads: 1}
grid:
  seed: [0, 1, 2, 3, 4]
  game: [MinAtar/Breakout-v1, MinAtar/SpaceInvaders-v1, MinAtar/Seaquest-v1]
