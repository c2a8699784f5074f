"""Job-shop scheduling as a plain Gymnasium environment, and a model for your own. docs/problems.md explains it."""

from pipeline.games.jobshop.environment import JobShop, most_work_remaining

__all__ = ["JobShop", "most_work_remaining"]
