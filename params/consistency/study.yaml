# The study as its authors published it: 371 settings in 26 games with 5 seeds.
# Each sweep lists the default among its values. Here it trains once, and appears in every sweep.
# DER's exploration_epsilon takes effect here; in Dopamine it had none (docs/agents.md).
notebook: train_value_agent
grid: {seed: [0, 1, 2, 3, 4], game: atari_100k}
parts:
  - fixed: {regime: 100k}
    grid: {agent: [der, drq_eps]}
    vary:
      adam_epsilon: [1.5e-08, 1.5e-07, 1.5e-06, 0.00015, 0.015, 0.15]
      batch_size: [4, 8, 16, 32, 64]
      conv_activation: [elu, gelu, leaky_relu, relu, relu6, silu]
      conv_blocks: [1, 2, 3, 4]
      conv_normalization: [batch, layer, none]
      conv_width: [0.25, 0.5, 1, 2, 4]
      dense_activation: [elu, gelu, leaky_relu, relu, relu6, silu]
      dense_layers: [1, 2, 3, 4]
      dense_normalization: [batch, layer, none]
      dense_width: [128, 256, 512, 768, 1024]
      discount: [0.8, 0.9, 0.99, 0.999]
      exploration_epsilon: [0, 0.001, 0.005, 0.01, 0.1]
      learning_rate: [1e-06, 1e-05, 6.25e-05, 0.0001, 0.001, 0.01, 0.1]
      min_replay_history: [50, 500, 1000, 1600, 2200, 4200]
      replay_capacity: [1000, 5000, 10000, 50000, 100000]
      reward_clipping: [false, true]
      target_update_period: [1, 500, 1000, 2000, 4000]
      update_horizon: [1, 3, 5, 10, 15, 20]
      update_period: [1, 2, 4, 6, 8, 10]
      weight_decay: [0, 0.01, 0.03, 0.1, 0.5, 1]
  - fixed: {regime: 100k, agent: der}
    vary:
      num_atoms: [21, 31, 51, 61, 81]
  - fixed: {regime: 40M}
    grid: {agent: [der, drq_eps]}
    vary:
      adam_epsilon: [1.5e-06, 0.00015, 0.015]
      batch_size: [4, 8, 16, 32]
      conv_activation: [elu, gelu, leaky_relu, relu, relu6, silu]
      conv_blocks: [1, 2, 3]
      conv_normalization: [batch, layer, none]
      conv_width: [0.25, 0.5, 1, 2, 4]
      dense_activation: [elu, gelu, leaky_relu, relu, relu6, silu]
      dense_layers: [1, 2, 3]
      dense_normalization: [batch, layer, none]
      dense_width: [128, 256, 512, 768]
      discount: [0.9, 0.99, 0.999]
      exploration_epsilon: [0, 0.001, 0.005, 0.01, 0.1]
      learning_rate: [1e-05, 6.25e-05, 0.0001, 0.001, 0.01]
      min_replay_history: [50, 500, 1600, 4200]
      replay_capacity: [50000, 100000, 1000000, 10000000]
      reward_clipping: [false, true]
      target_update_period: [1, 500, 1000, 2000, 4000]
      update_horizon: [1, 3, 5, 10, 15]
      update_period: [1, 2, 4, 6]
      weight_decay: [0, 0.01, 0.1, 0.5, 1]
  - fixed: {regime: 40M, agent: der}
    vary:
      num_atoms: [31, 51, 61, 81]
