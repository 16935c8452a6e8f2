# Figure 6 shows the same runs.
from: quick.yaml
only:
  agent: der
  game: [Asterix, Seaquest]
  hyperparameter: adam_epsilon
