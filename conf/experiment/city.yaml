# @package _global_
experiment: city
