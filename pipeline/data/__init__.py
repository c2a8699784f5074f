"""Stored formats: trajectories, policies and checkpoints. Each is versioned and loads without pickle."""
