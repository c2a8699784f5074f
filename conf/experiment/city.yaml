# @package _global_
experiment: city
# The clone ranks nearly equal slots sharply. At a lower temperature, one optimiser step can overturn its picks.
ppo:
  clone_temperature: 3.0
  # Maps differ far more than plays of one map do, so plays are compared in groups.
  group_size: 8
  total_steps: ${by_effort:15_360,1_000_000,4_000_000}
  num_envs: 128
  update_epochs: 2
  ent_coef: 0.03 # a group learns only where its plays differ
  minibatch_size: 512
  # No advantage reads the critic, so there is no warm-up to wait for, and the clone needs no guarding.
  critic_warmup: 0.0
  anchor_coef: 0.0
  clone_lr_scale: 1.0
