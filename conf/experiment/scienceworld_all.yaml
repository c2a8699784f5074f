# @package _global_
defaults:
  - scienceworld
  - override /env: scienceworld_all

experiment: scienceworld_all

policy:
  point_hidden: 64
  attention: 1

checks:
  instances: 30

collect:
  episodes: ${by_effort:30,600,1_500}

bc:
  epochs: ${by_effort:2,20,20}
  batch_size: 64
  lr: 2e-3
  held_out: 0 # a few confident errors dominate the held-out loss, so its best epoch plays worse than the last

ppo:
  total_steps: ${by_effort:128,4_096,24_576}
  validations: ${by_effort:1,1,3}
  validation_episodes: ${by_effort:6,90,150}

evaluation:
  episodes: ${by_effort:6,300,300}
