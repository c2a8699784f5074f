# @package _global_
defaults:
  - minihack
  - override /env: nethack

experiment: nethack

env:
  max_steps: ${by_effort:500,18_000,18_000}

checks:
  episode_steps: 500

collect:
  episodes: ${by_effort:8,100,400}

bc:
  epochs: ${by_effort:4,6,4}

ppo:
  total_steps: ${by_effort:1_024,18_000,72_000}
  gamma: 0.998
  validations: ${by_effort:1,2,3}
  validation_episodes: ${by_effort:4,48,96}

evaluation:
  episodes: ${by_effort:4,100,200}
