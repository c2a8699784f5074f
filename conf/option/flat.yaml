# @package _global_
multi_action:
  mode: flat
