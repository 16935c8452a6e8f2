from: quick.yaml
only:
  regime: 40M
  game: [Asterix, Seaquest]
  hyperparameter: batch_size
