# DER with periodic resets. resets-baseline.yaml has the same runs without them.
notebook: ../../notebooks/examples/der_with_resets.ipynb
fixed: {regime: mini, eval_episodes: 0}
grid: {game: [CartPole-v1, Acrobot-v1], seed: [0, 1, 2]}
vary: {reset_period: [2000, 4000]}
