# @package _global_
experiment: city
# The clone ranks nearly equal slots sharply. At a lower temperature, one optimiser step can overturn its picks.
ppo:
  clone_temperature: 3.0
