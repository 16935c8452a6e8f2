from: study.yaml
only:
  regime: 100k
  agent: der
  hyperparameter: weight_decay
