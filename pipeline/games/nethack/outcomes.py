"""How a key sequence went."""

from enum import Enum


class Done(Enum):
    """PARTLY: the game took the action, but its effects did not all come about, as when a door resists."""

    FULLY = 0
    PARTLY = 1
    REFUSED = 2


def unless(refused: object) -> Done:
    return Done.REFUSED if refused else Done.FULLY
