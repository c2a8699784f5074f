"""How a key sequence went."""

from enum import Enum


class Done(Enum):
    """Whether an action worked. PARTLY: the game took it, but not all effects came about, as when a door resists."""

    FULLY = 0
    PARTLY = 1
    REFUSED = 2


def unless(refused: object) -> Done:
    """FULLY, unless the action was refused."""
    return Done.REFUSED if refused else Done.FULLY
