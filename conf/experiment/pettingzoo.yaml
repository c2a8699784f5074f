# @package _global_
defaults:
  - gym
  - override /env: pettingzoo

experiment: pettingzoo

# Pure self-play forgets the positions that only a weak opponent leads to.
ppo:
  gamma: 0.98
  gae_lambda: 0.8
  opponents: {latest: 0.2, past: 0.2, random: 0.6}
