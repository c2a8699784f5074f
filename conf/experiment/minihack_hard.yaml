# @package _global_
defaults:
  - minihack
  - override /env: minihack_hard

experiment: minihack_hard

checks:
  instances: 10

collect:
  episodes: ${by_effort:60,1_000,3_000}

bc:
  epochs: ${by_effort:4,8,8}

ppo:
  total_steps: ${by_effort:1_024,17_408,71_680}
  num_steps: 64
  minibatch_size: 256
  gamma: 0.998
  lr: 1e-3
  update_epochs: 4
  ent_coef: 0.003
  critic_warmup: 0.1
  clone_temperature: 3.0
  anchor_coef: 0.1
  anchor_until: 0.9
  validations: ${by_effort:1,2,4}
  validation_episodes: ${by_effort:10,300,500}

evaluation:
  episodes: ${by_effort:10,500,1_000}
