# @package _global_
defaults:
  - override /env: minihack

experiment: minihack

policy:
  point_hidden: 64
  key_size: 16
  critic_hidden: 64

multi_action:
  candidate_topP: null

checks: # a belief can be wrong, so the game may refuse what the mask offers
  steps: ${by_effort:600,6_000,40_000}
  episode_steps: 200
  branch_steps: ${by_effort:100,1_000,6_000}
  repeat_steps: ${by_effort:100,1_000,6_000}
  instances: 9
  heuristic_mask: true
  rejection_rate: 0.05

collect:
  episodes: ${by_effort:270,1_800,4_500}

bc:
  epochs: ${by_effort:16,8,6}
  lr: 2e-3

ppo:
  total_steps: ${by_effort:1_024,18_000,36_000}
  num_envs: 16
  num_steps: 32
  update_epochs: 2
  minibatch_size: 128
  lr: 3e-4
  critic_lr: 1e-3
  gamma: 0.99
  gae_lambda: 0.9
  ent_coef: 0.0
  critic_warmup: 0.15
  clone_temperature: 1.0
  anchor_coef: 0.2
  anchor_until: 1.0
  validations: ${by_effort:1,3,4}
  validation_episodes: ${by_effort:18,180,270}

evaluation:
  episodes: ${by_effort:18,450,900}
