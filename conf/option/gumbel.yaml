# @package _global_
multi_action:
  sampler: gumbel
  pick_summary: false # or Gumbel top-k would be inexact
