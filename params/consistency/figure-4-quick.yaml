from: quick.yaml
only:
  regime: 40M
  game: Asterix
  hyperparameter: [adam_epsilon, batch_size, update_horizon]
