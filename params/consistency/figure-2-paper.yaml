# Figure 6 shows the same runs.
from: study.yaml
only:
  agent: der
  hyperparameter: adam_epsilon
