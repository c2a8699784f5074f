# @package _global_
defaults:
  - minihack
  - override /env: joint

experiment: joint

env:
  members:
    nethack:
      env:
        max_steps: ${by_effort:300,18_000,18_000}
    scienceworld:
      env:
        max_steps: ${by_effort:20,100,100}

checks:
  steps: ${by_effort:300,1_500,20_000}
  episode_steps: 100
  branch_steps: ${by_effort:50,200,3_000}
  repeat_steps: ${by_effort:50,300,3_000}

collect:
  episodes: ${by_effort:50,1_500,4_500}

bc:
  epochs: ${by_effort:4,16,16}

ppo:
  validations: ${by_effort:1,2,3}
  validation_episodes: ${by_effort:14,140,420}

evaluation:
  episodes: ${by_effort:14,700,1_400}
