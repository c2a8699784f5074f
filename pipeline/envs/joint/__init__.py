"""Several environments as one, for a single policy. See docs/joint.md."""

from pipeline.envs.joint.environment import Joint
from pipeline.envs.joint.settings import JointSettings

__all__ = ["Joint", "JointSettings"]
