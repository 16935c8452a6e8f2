from: study.yaml
only:
  regime: 100k
  hyperparameter: batch_size
  game: [Asterix, Gopher, Kangaroo, Seaquest]
