# The whole Atari-100k benchmark with default settings, for a GPU.
notebook: train_value_agent
grid: {seed: [0, 1, 2, 3, 4], agent: [der, drq_eps], game: atari_100k}
