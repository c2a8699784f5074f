# @package _global_
defaults:
  - override /env: city_flat

experiment: city_flat

# Every episode is the same here, so a clone would know one line of play and try no other.
bc:
  enabled: false

# The monthly reward charges for a building at once and pays late. With a lower gae_lambda, PPO stops building.
ppo:
  total_steps: ${by_effort:10_240,150_000,600_000}
  num_steps: 20
  gae_lambda: 1.0
