"""What the network reads at one step."""

from dataclasses import dataclass

from pipeline.actions.observations import Observation
from pipeline.records import Array, Record


@dataclass(frozen=True)
class PolicyInput(Record):
    """B observations, as the network reads them. A policy that scores points sees W, in the environment's order.

    observation   with `points` [B, W, F], which are zero where no point is present
    ids           int64 [B, W]  the environment's number of each point
    present       bool [B, W]   the point exists, and the network reads it. False for padding
    legal_points  bool [B, W]   some pick on the point may be made in this step. Such a point is present

    A policy with one logit for each type has none of those three, and this in their place:

    legal_types   bool [B, T]   the action mask
    """

    observation: Observation
    ids: Array = None
    present: Array = None
    legal_points: Array = None
    legal_types: Array = None
