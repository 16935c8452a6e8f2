from: study.yaml
only:
  agent: der
  hyperparameter: weight_decay
