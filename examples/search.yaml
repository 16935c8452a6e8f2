# A search of three hyper-parameters: 24 configurations in 3 environments.
command: >
  python train.py --env-id {env_id} --seed {seed}
  --learning-rate {learning_rate} --gamma {gamma} --epsilon {epsilon}
grid:
  env_id: [FrozenLake-v1, CliffWalking-v1, Taxi-v4]
  seed: 0
sample:
  count: 24
  learning_rate: {log: [0.01, 1]}
  gamma: {uniform: [0.8, 0.999]}
  epsilon: {log: [0.003, 0.3]}
