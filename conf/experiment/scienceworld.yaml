# @package _global_
defaults:
  - override /env: scienceworld

experiment: scienceworld

policy:
  point_hidden: 64
  key_size: 16
  critic_hidden: 64

multi_action:
  candidate_topP: null

checks: # a belief can be wrong, so the game may refuse what the mask offers
  steps: ${by_effort:150,600,10_000}
  episode_steps: 100
  branch_steps: ${by_effort:40,100,2_000}
  repeat_steps: ${by_effort:40,150,2_000}
  instances: 6
  heuristic_mask: true
  rejection_rate: 0.1

collect:
  episodes: ${by_effort:18,360,1_800}

bc:
  epochs: ${by_effort:4,30,30}
  batch_size: 32
  lr: 2e-3
  patience: 30

ppo:
  total_steps: ${by_effort:128,3_072,17_920}
  num_envs: 16
  num_steps: ${by_effort:4,16,16}
  update_epochs: 2
  minibatch_size: 64
  lr: 3e-4
  critic_lr: 1e-3
  gamma: 0.99
  gae_lambda: 0.9
  ent_coef: 0.0
  critic_warmup: 0.15
  clone_temperature: 1.0
  anchor_coef: 0.2
  anchor_until: 1.0
  validations: ${by_effort:1,1,4}
  validation_episodes: ${by_effort:6,60,180}

evaluation:
  episodes: ${by_effort:6,90,450}
