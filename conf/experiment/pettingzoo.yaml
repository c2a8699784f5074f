# @package _global_
defaults:
  - gym
  - override /env: pettingzoo

experiment: pettingzoo

policy:
  board_blocks: 2

# Random openings and the entropy bonus keep self-play in the positions that other opponents lead to.
ppo:
  total_steps: ${by_effort:16_384,300_000,2_200_000}
  num_envs: ${by_effort:64,256,256}
  num_steps: ${by_effort:64,32,32}
  update_epochs: 2
  minibatch_size: 256
  lr: 1e-3
  gamma: 0.98
  gae_lambda: 0.5
  ent_coef: 0.06
  opponents:
    latest: 0.8
    past: 0.2
    random: 0.0
    snapshot_every: ${by_effort:5,5,20}
    random_opening: 0.3
