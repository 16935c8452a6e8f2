from: study.yaml
only:
  regime: 40M
  hyperparameter: batch_size
  game: [Asterix, Gopher, Kangaroo, Seaquest]
