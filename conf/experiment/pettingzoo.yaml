# @package _global_
defaults:
  - gym
  - override /env: pettingzoo

experiment: pettingzoo

ppo:
  total_steps: ${by_effort:16_384,400_000,2_000_000}
  gae_lambda: 0.8
  ent_coef: 0.02
