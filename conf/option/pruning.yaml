# @package _global_
multi_action:
  candidate_topP: 8
