# @package _global_
defaults:
  - override /env: city_rules

experiment: city_rules
