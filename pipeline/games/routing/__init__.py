"""Vehicle routing as a plain Gymnasium environment, and a model for your own. docs/problems.md explains it."""

from pipeline.games.routing.environment import Routing, nearest_neighbour

__all__ = ["Routing", "nearest_neighbour"]
