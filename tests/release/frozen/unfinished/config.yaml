experiment: gym
effort: smoke
seed: 0
out_dir: unfinished
env:
  class: frozen_games:Sums
  turns: 4
policy:
  hidden: 8
  layers: 2
  point_hidden: 16
  key_size: 8
  critic: shared
  critic_hidden: 8
  critic_layers: 2
  recurrent: false
  flat_grid_cells: 64
  encoder: null
multi_action:
  enabled: true
  max_actions_per_step: 5
  min_actions_per_step: 0
  mode: two_stage
  candidate_topP: 128
  dup_policy: no_repeat_point
  stop_bias: 0.0
  penalty_k: 0.0
  sampler: sequential
  pick_summary: true
  curriculum:
    enabled: false
    start: 3
    until: 0.5
  entropy_weights:
    stop: 1.0
    point: 1.0
    type: 1.0
checks:
  steps: 200
  episode_steps: 1000
  branch_steps: 50
  repeat_steps: 50
  shorten_steps: 2000
  validator_calls: 200
  round_trips: 20
  invariant_states: 20
  instances: 16
  heuristic_mask: false
  rejection_rate: 0.0
  deterministic: true
mask_regression:
  baseline: null
  migration: null
  lockstep_steps: 50
collect:
  episodes: 8
  policy: null
  minari: null
  trajectories: null
bc:
  enabled: true
  epochs: 2
  batch_size: 128
  lr: 0.003
  held_out: 0.1
  patience: 6
ppo:
  total_steps: 256
  num_envs: 4
  num_steps: 16
  update_epochs: 4
  minibatch_size: 32
  sequence_length: 32
  lr: 0.01
  critic_lr: null
  adam_beta1: 0.9
  clone_lr_scale: 0.3
  clone_lr_ramp: 4
  clone_temperature: 2.0
  anneal_lr: true
  gamma: 0.99
  gae_lambda: 0.95
  clip_coef: 0.2
  ent_coef: 0.01
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl: 0.08
  normalise_returns: true
  critic_warmup: 0.05
  anchor_coef: 0.05
  anchor_until: 0.3
  validations: 2
  validation_episodes: 4
  opponents:
    latest: 0.4
    past: 0.4
    expert: 0.0
    random: 0.2
    pool_size: 8
    snapshot_every: 5
  hindsight:
    enabled: true
    every: 100
    batch_size: 32
    capacity: 2048
    coef: 0.05
    ent_coef: 0.1
  init: null
  resume: null
trainer:
  accelerator: cpu
  precision: 32-true
  compile: false
  threads: null
  devices: 1
  nodes: 1
evaluation:
  episodes: 6
  bound_episodes: 0
  opponent: auto
  greedy: true
tracking:
  experiment: maskwright
  run_name: null
sources:
  mask_regression: {}
  policy: {}
  collect: {}
  ppo: {}
  env: {}
