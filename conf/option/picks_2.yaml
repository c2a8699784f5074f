# @package _global_
multi_action:
  max_actions_per_step: 2
