# @package _global_
multi_action:
  stop_bias: 2.0
