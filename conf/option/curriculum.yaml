# @package _global_
multi_action:
  curriculum: {enabled: true}
