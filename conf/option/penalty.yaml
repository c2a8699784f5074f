# @package _global_
multi_action:
  penalty_k: 0.5
