# @package _global_
defaults:
  - override /env: mahjong

experiment: mahjong

policy:
  hidden: 64
  critic_hidden: 96

collect:
  episodes: ${by_effort:200,2000,2000}

bc:
  epochs: 2
  batch_size: 256

# A hand's result is mostly luck, and the expert leaves little to gain. So advantages lean on the critic,
# which sees every hand; the clone is softened to explore; and the anchor lasts, to keep noise from moving it.
ppo:
  total_steps: ${by_effort:131_072,4_000_000,20_000_000}
  num_envs: ${by_effort:512,2048,2048}
  num_steps: 64
  minibatch_size: 1024
  critic_lr: 2e-3
  gae_lambda: 0.4
  ent_coef: 0.0
  critic_warmup: ${by_effort:0.25,0.2,0.06}
  clone_lr_scale: 1.0
  clone_lr_ramp: 0
  clone_temperature: 3.0
  anchor_coef: 0.01
  anchor_until: 1.0
  opponents: {latest: 0.0, past: 0.1, expert: 0.9, random: 0.0}
  validations: ${by_effort:1,2,3}
  validation_episodes: ${by_effort:128,4000,8000}

evaluation:
  episodes: ${by_effort:128,5000,30_000}
