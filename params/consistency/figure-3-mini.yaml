from: mini.yaml
only:
  agent: drq_eps
  hyperparameter: batch_size
