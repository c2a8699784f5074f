# @package _global_
env:
  curriculum: true
