"""Later versions of the corridor, and their migrations."""

from pipeline.actions.layout import ActionLayout, Segment
from pipeline.actions.migration import Depends, Migration
from pipeline.envs.external import GymEnvironment, wrap
from tests.checks.faulty import CELLS, Corridor

MIDDLE = CELLS // 2


class Compass(Corridor):
    """`left` and `right` have become `inward` and `outward`, and the rest has moved."""

    action_names = ("rest", "leap", "inward", "outward")

    def move(self, action):
        inward = 1 if self.cell < MIDDLE else -1
        return (0, 3, inward, -inward)[action]


class Paid(Compass):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + (action == 1), *rest


class NoLeap(Corridor):
    action_names = ("left", "right", "rest")

    def move(self, action):
        return (-1, 1, 0)[action]


def past_the_middle(timestep):
    return timestep.observation.features[:, 0] >= MIDDLE


TO_COMPASS = {
    "left": Depends(("outward", "inward"), past_the_middle),
    "right": Depends(("inward", "outward"), past_the_middle),
}
IGNORING_THE_STATE = {"left": "outward", "right": "inward"}
HALF = {"left": "outward"}
DROP_LEAP = {"leap": None}


class WithHistory(GymEnvironment):
    """Declares its past through the contract, as a built-in environment does."""

    earlier_layouts = (ActionLayout(tuple(map(Segment, Corridor.action_names))),)

    def migration(self, old):
        return Migration(old, self.spec.actions.layout, TO_COMPASS)

    def under(self, old):
        return wrap(Corridor)
