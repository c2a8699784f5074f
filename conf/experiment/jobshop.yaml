# @package _global_
defaults:
  - gym

experiment: jobshop

env:
  factory: pipeline.games.jobshop:JobShop
  kwargs: {jobs: "${by_effort:10,15,20}", machines: "${by_effort:5,10,15}"}
  expert: pipeline.games.jobshop:most_work_remaining
  objective: makespan
  minimise: true
  workers: 0

policy:
  item_table: jobs

ppo:
  total_steps: ${by_effort:16_384,400_000,2_000_000}
  validation_episodes: ${by_effort:16,128,256}

evaluation:
  episodes: ${by_effort:16,200,500}

# The rule is a baseline to beat. PPO passes it within seconds, so cloning it would gain nothing.
bc:
  enabled: false
