# @package _global_
env:
  rent_transfer: {enabled: true}
