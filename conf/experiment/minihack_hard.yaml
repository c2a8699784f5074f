# @package _global_
defaults:
  - minihack
  - override /env: minihack_hard

experiment: minihack_hard

policy:
  critic: separate

checks:
  instances: 10

collect:
  episodes: ${by_effort:60,1_000,3_000}

bc:
  epochs: ${by_effort:4,8,8}

ppo:
  total_steps: ${by_effort:1_024,17_408,71_680}
  num_steps: 64
  minibatch_size: 256
  gamma: 0.998
  lr: 1e-3
  critic_lr: 2e-3
  gae_lambda: 0.5
  update_epochs: 8
  ent_coef: 0.001
  critic_warmup: 0.1
  clone_temperature: 5.0
  anchor_coef: 0.0
  rehearsal_coef: 0.1 # for the tasks that `env.task_focus` leaves few steps
  hindsight:
    enabled: false # a clone has nothing to learn from failed episodes
  validations: ${by_effort:1,2,4}
  validation_episodes: ${by_effort:10,500,1_000}

evaluation:
  episodes: ${by_effort:10,500,1_000}
