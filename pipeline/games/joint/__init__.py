"""Several environments as one, for a single policy. See docs/joint.md."""

from pipeline.games.joint.environment import Joint

__all__ = ["Joint"]
