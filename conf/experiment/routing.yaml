# @package _global_
defaults:
  - gym

experiment: routing

env:
  factory: pipeline.games.routing:Routing
  kwargs: {stops: 20, capacity: null} # CVRP: stops=21 capacity=30
  expert: pipeline.games.routing:nearest_neighbour
  objective: length
  minimise: true
  workers: 0

policy:
  item_table: stops
  attention: ${by_effort:0,0,1} # it doubles the cost of a step

ppo:
  total_steps: ${by_effort:16_384,600_000,3_000_000}
  update_epochs: ${by_effort:4,4,2}
  validation_episodes: ${by_effort:16,512,1024}

# The rule is a baseline to beat. PPO passes it within seconds, so cloning it would gain nothing.
bc:
  enabled: false
