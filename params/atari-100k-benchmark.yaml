# The Atari-100k benchmark's own protocol. Its score is the evaluation score: read it with `--scores evaluation`.
notebook: train_value_agent
fixed:
  training_noops: 30  # the benchmark starts training episodes with no-ops too, and the consistency paper does not
grid: {seed: [0, 1, 2, 3, 4], agent: [der, drq_eps], game: atari_100k}
