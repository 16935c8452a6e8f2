from: quick.yaml
only:
  agent: der
  game: [Asterix, Seaquest]
  hyperparameter: weight_decay
