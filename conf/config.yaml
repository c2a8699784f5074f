# The defaults. Later entries of this list win, so an experiment may override any value.
# ${by_effort:a,b,c} is a for effort=smoke, b for quick and c for full. docs/configuration.md explains each key.
defaults:
  - _self_
  - env: city
  - policy: default
  - trainer: auto
  - experiment: city
  - effort: quick

seed: 0
out_dir: outputs/${experiment}

multi_action:
  enabled: true
  max_actions_per_step: 5
  min_actions_per_step: 0
  mode: two_stage # or flat
  candidate_topP: 128
  dup_policy: no_repeat_point # or no_repeat_type, both
  stop_bias: 0.0
  penalty_k: 0.0
  sampler: sequential # or gumbel
  pick_summary: true
  curriculum: {enabled: false, start: 3, until: 0.5}
  entropy_weights: {stop: 1.0, point: 1.0, type: 1.0}

checks: # budgets count steps, never time
  steps: ${by_effort:2_000,24_000,100_000}
  episode_steps: null # null follows one long episode to its end
  branch_steps: ${by_effort:500,3_000,12_000}
  probe_steps: null # for trying masked-out actions: null is half of steps, and 0 tries none
  repeat_steps: ${by_effort:500,5_000,20_000}
  shorten_steps: 2_000
  validator_calls: ${by_effort:5_000,60_000,240_000}
  round_trips: ${by_effort:500,4_000,16_000}
  invariant_states: ${by_effort:500,4_000,16_000}
  instances: 16
  heuristic_mask: false # waiver: up to rejection_rate of legal actions may be reported invalid
  rejection_rate: 0.0
  deterministic: true # waiver, when false

mask_regression:
  baseline: null # null is the one that ships with the environment
  migration: null
  lockstep_steps: 3_000

collect:
  episodes: ${by_effort:48,500,500}
  policy: null # demonstrations from a saved policy or any other player,
  minari: null # a Minari dataset,
  trajectories: null # or a stored trajectory set, in place of the environment's expert

bc:
  enabled: true
  epochs: ${by_effort:3,8,8}
  batch_size: 128
  lr: 3e-3
  held_out: 0.1
  patience: 6
  dagger_rounds: 0 # in each, the expert labels the states that the clone reaches, and cloning runs again

ppo:
  total_steps: ${by_effort:15_360,300_000,600_000}
  num_envs: 256
  num_steps: 30
  update_epochs: 1
  minibatch_size: 256
  sequence_length: 32
  lr: 1e-3
  critic_lr: null
  adam_beta1: 0.9
  clone_lr_scale: 0.3 # a clone is confident, so the same step would move it much further
  clone_lr_ramp: 4
  clone_temperature: 2.0 # above 1, a clone that never hesitates explores
  anneal_lr: true
  gamma: 1.0
  gae_lambda: 0.8
  clip_coef: 0.2
  ent_coef: 0.01
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl: 0.08
  normalise_returns: true
  critic_warmup: 0.05
  anchor_coef: 0.05
  anchor_until: 0.3
  rehearsal_coef: 0.0
  group_size: 1 # above 1, each seed is played that often, and the plays are compared in place of using the critic
  group_rule: mean # the group's mean is the baseline; best imitates its best play; branch replays single decisions
  validations: ${by_effort:2,8,12}
  validation_episodes: ${by_effort:32,256,256}
  opponents:
    latest: 0.4
    past: 0.4 # the pool: the learner's snapshots, and `players`
    expert: 0.0
    random: 0.2
    players: [] # saved policies, functions or scripted players that stay in the pool
    pool_size: 8
    snapshot_every: 5
    random_opening: 0.0 # games begin with random moves, for up to this share of a game's length
  hindsight: {enabled: true, every: 100, batch_size: 32, capacity: 2_048, coef: 0.05, ent_coef: 0.1}
  init: null
  resume: null

evaluation:
  episodes: ${by_effort:32,500,1000}
  bound_episodes: ${by_effort:1,8,8}
  opponent: auto # or a player, or a list of them: see docs/games.md
  openings: true # random first moves against a deterministic opponent
  greedy: true

search: # a further player, and how `maskwright plan` looks for its solution
  samples: 0
  rounds: 1
  beam: 0
  simulations: 0 # tree search, in a game between rivals
  temperature: 1.0
  episodes: 32

dependencies: # an edit to any file or folder that an env setting names reruns the stages
  include: [] # further ones that the environment reads
  exclude: [] # those that it writes, such as a folder of logs

tracking:
  enabled: true # false logs nothing to MLflow
  experiment: maskwright
  run_name: null

hydra:
  output_subdir: null
  run: {dir: .}
  sweep: {dir: outputs/sweeps} # each sweep gets a folder in here, named after its overrides
  job: {name: maskwright, chdir: false}
