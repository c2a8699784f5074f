# @package _global_
effort: smoke
