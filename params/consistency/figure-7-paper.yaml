from: study.yaml
only:
  regime: 40M
  agent: der
  game: Gopher
  hyperparameter: [adam_epsilon, weight_decay, discount, update_horizon, batch_size]
