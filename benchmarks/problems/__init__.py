"""Test instances and baselines for the job shop and routing. docs/problems.md says how to run them."""
