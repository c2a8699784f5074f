# @package _global_
defaults:
  - override /env: mahjong

experiment: mahjong

policy:
  hidden: 64
  critic: shared
  critic_hidden: 96

collect:
  episodes: ${by_effort:200,2000,2000}

bc:
  epochs: 2
  batch_size: 256

# A hand's result is mostly luck. So decisions are taken back and played again on the same wall, and the critic,
# which sees every hand, compares the two. The expert never keeps a red dragon or skin: learning when to
# takes a large entropy bonus, which repays only a long run.
ppo:
  total_steps: ${by_effort:131_072,5_000_000,80_000_000}
  num_envs: ${by_effort:512,2048,2048}
  num_steps: 64
  minibatch_size: 1024
  critic_lr: 2e-3
  gae_lambda: 0.7
  group_size: 9
  group_rule: branch
  ent_coef: ${by_effort:0.02,0.02,0.06}
  critic_warmup: ${by_effort:0.25,0.1,0.01}
  clone_lr_scale: 1.0
  clone_lr_ramp: 0
  clone_temperature: ${by_effort:3.0,3.0,4.0}
  anchor_coef: 0.1
  anchor_until: 0.05
  opponents: {latest: 0.0, past: 0.0, expert: 1.0, random: 0.0}
  validations: ${by_effort:1,1,3}
  validation_episodes: ${by_effort:128,4000,8000}

evaluation:
  episodes: ${by_effort:128,5000,30_000}
