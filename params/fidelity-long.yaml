# Six longer runs of DER and DrQ(ε), with default settings and seed 0.
notebook: train_value_agent
fixed: {seed: 0}
parts:
  - fixed: {agent: drq_eps, game: Breakout}
  - fixed: {agent: der, game: Asterix}
  # The first 30,000 steps of the same schedule. The evaluation belongs to step 100,000, so these have none.
  - fixed: {agent: drq_eps, iterations: 3, eval_episodes: 0}
    grid: {game: [DemonAttack, Alien]}
  - fixed: {agent: der, iterations: 3, eval_episodes: 0}
    grid: {game: [Assault, Seaquest]}
