"""Maskwright: reinforcement learning where most actions are illegal most of the time."""
