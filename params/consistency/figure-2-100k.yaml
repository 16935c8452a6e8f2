# Figure 6 shows the same runs.
from: study.yaml
only:
  regime: 100k
  agent: der
  hyperparameter: adam_epsilon
