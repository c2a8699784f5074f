# @package _global_
defaults:
  - override /env: mahjong

experiment: mahjong

policy:
  hidden: 64
  critic_hidden: 64

collect:
  episodes: ${by_effort:200,2000,3000}

bc:
  epochs: ${by_effort:2,4,5}
  batch_size: 256

ppo:
  total_steps: ${by_effort:131_072,4_000_000,24_000_000}
  num_envs: 512
  num_steps: ${by_effort:128,256,256}
  minibatch_size: 1024
  gae_lambda: 0.9
  opponents: {latest: 0.1, past: 0.1, expert: 0.8, random: 0.0}
  validations: ${by_effort:1,4,8}
  validation_episodes: ${by_effort:128,2000,4000}

evaluation:
  episodes: ${by_effort:128,2500,10_000}
