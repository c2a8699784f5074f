# @package _global_
defaults:
  - override /env: city_flat

experiment: city_flat
