# @package _global_
defaults:
  - override /env: gym

experiment: gym

policy:
  critic: shared
  critic_hidden: 64

collect:
  episodes: ${by_effort:32,256,1024}

bc:
  epochs: ${by_effort:5,30,60}

ppo:
  total_steps: ${by_effort:16_384,300_000,2_000_000}
  num_envs: 64
  num_steps: 64
  update_epochs: 4
  minibatch_size: 512
  lr: 2e-3
  gamma: 0.99
  gae_lambda: 0.95
  ent_coef: 0.01
  validation_episodes: ${by_effort:16,256,512}
