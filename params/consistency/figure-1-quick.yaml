from: quick.yaml
only:
  game: [Asterix, Seaquest]
  hyperparameter: batch_size
