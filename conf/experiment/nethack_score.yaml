# @package _global_
defaults:
  - minihack
  - override /env: nethack_score

experiment: nethack_score

env:
  max_steps: ${by_effort:500,30_000,30_000}

checks:
  episode_steps: 500

collect:
  episodes: ${by_effort:4,32,100}

bc:
  epochs: ${by_effort:2,4,4}
  batch_size: 256
  held_out: 0
  dagger_rounds: ${by_effort:1,2,3}

ppo:
  total_steps: ${by_effort:1_024,49_152,491_520}
  num_steps: ${by_effort:32,128,128}
  minibatch_size: 512
  lr: 1e-4
  gamma: 0.9995
  ent_coef: 0.001
  critic_warmup: 0.3
  anchor_until: 0.9
  validations: ${by_effort:1,1,3}
  validation_episodes: ${by_effort:2,32,100}
  hindsight:
    enabled: false

evaluation:
  episodes: ${by_effort:2,100,200}
