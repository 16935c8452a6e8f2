from: study.yaml
only:
  regime: 100k
  game: Asterix
  hyperparameter: [adam_epsilon, batch_size, conv_width, dense_width, discount, update_horizon, update_period, weight_decay]
