from: study.yaml
only:
  regime: 100k
  agent: der
  game: Gopher
  hyperparameter: [adam_epsilon, weight_decay, discount, update_horizon, batch_size]
