# @package _global_
effort: quick
