notebook: train_value_agent
fixed: {agent: der, regime: mini, eval_episodes: 0}
grid: {game: [CartPole-v1, Acrobot-v1], seed: [0, 1, 2]}
