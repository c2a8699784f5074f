# @package _global_
env:
  layout: 211
