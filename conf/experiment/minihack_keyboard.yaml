# @package _global_
# Flat PPO on the raw keyboard: the baseline for `minihack`. With env.tasks=[NetHack], that for `nethack`.
defaults:
  - override /env: minihack

experiment: minihack_keyboard

env:
  class: pipeline.games.nethack:NetHackKeyboard
  rewards: {step: 0.0} # with a cost for each key, it learns to end its episodes early

policy:
  critic: shared
  critic_hidden: 64

checks: # many keys do nothing, and so the same
  steps: ${by_effort:600,6_000,40_000}
  branch_steps: 0
  repeat_steps: ${by_effort:100,1_000,6_000}

ppo:
  total_steps: ${by_effort:1_024,100_000,1_000_000}
  num_envs: 16
  num_steps: 64
  update_epochs: 4
  gamma: 0.99
  gae_lambda: 0.95
  validations: ${by_effort:1,3,4}
  validation_episodes: ${by_effort:9,90,180}

evaluation:
  episodes: ${by_effort:9,450,900}
  greedy: false # a greedy key that does nothing would be typed for ever
