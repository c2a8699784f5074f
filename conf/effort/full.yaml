# @package _global_
effort: full
