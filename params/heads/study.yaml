# The paper's study, which all of its figures share: three agents in three games, with two seeds.
notebook: train_attention_agent
grid: {seed: [0, 1], game: [Breakout, SpaceInvaders, Seaquest]}
parts:
  - fixed: {agent: tda, heads: 4}
  - fixed: {agent: dtda}
    grid: {heads: [4, 8]}
