"""Evaluation: players meet the same seeds in an `Arena`, and their matches become metrics with intervals."""
