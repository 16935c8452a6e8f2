# The grid that the paper's Table 2 prints, in both regimes. The published runs have other values (study.yaml).
# The table lists no values for the replay's capacity. Dense layers are counted as hidden layers.
notebook: train_value_agent
grid: {seed: [0, 1, 2, 3, 4], game: atari_100k, regime: [100k, 40M]}
parts:
  - grid: {agent: [der, drq_eps]}
    vary:
      adam_epsilon: [1, 0.5, 0.3125, 0.03125, 0.003125, 0.0003125, 3.125e-5, 3.125e-6]
      batch_size: [4, 8, 16, 32, 64]
      conv_activation: &activations
        [relu, relu6, sigmoid, softplus, soft_sign, silu, log_sigmoid, hard_sigmoid, hard_silu, hard_tanh, elu,
         celu, selu, gelu, glu]
      conv_layers: [1, 2, 3, 4]
      conv_normalization: [none, batch, layer]
      conv_width: [0.25, 0.5, 1, 2, 4]
      dense_activation: *activations
      dense_layers: [1, 2, 3, 4]
      dense_normalization: [none, batch, layer]
      dense_width: [32, 64, 128, 256, 512, 1024]
      discount: [0.1, 0.5, 0.9, 0.99, 0.995, 0.999]
      exploration_epsilon: [0, 0.001, 0.005, 0.01, 0.1]
      learning_rate: [10, 5, 2, 1, 0.1, 0.01, 0.001, 1e-4, 1e-5]
      min_replay_history: [125, 250, 375, 500, 625, 750, 875, 1000]
      reward_clipping: [true, false]
      target_update_period: [10, 25, 50, 100, 200, 400, 800, 1600]
      update_horizon: [1, 2, 3, 4, 5, 8, 10]
      update_period: [1, 2, 3, 4, 8, 10, 12]
      weight_decay: [0, 0.01, 0.03, 0.1, 0.5, 1]
  - fixed: {agent: der}
    vary:
      num_atoms: [11, 21, 31, 41, 51, 61]
