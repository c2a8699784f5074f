"""Converts stored trajectories, policies and checkpoints to another action layout."""
