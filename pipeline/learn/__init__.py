"""Rollouts, GAE, cloning and PPO, and their Lightning modules."""
