# How much noise in its observations can DrQ(ε) bear?
notebook: ../../notebooks/examples/wrapped_environment.ipynb
grid: {game: [CartPole-v1, Acrobot-v1], seed: [0, 1, 2]}
vary: {noise: [0, 0.1, 1]}
