import numpy as np
import pytest

from pipeline.actions.constraints import ActionMask
from pipeline.actions.diff import diff_layouts
from pipeline.actions.layout import ActionLayout, Segment
from pipeline.actions.migration import Depends, Migration
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import pack
from pipeline.errors import InputError

MOVES = Segment("move", ("n", "e", "s"))
OLD = ActionLayout((Segment("fire", ("left", "right")), MOVES, Segment("use"), Segment("taunt")))
NEW = ActionLayout((MOVES, Segment("fire"), Segment("eat"), Segment("drink"), Segment("wait")), version=2)
CHANGES = {
    "fire:left": "fire",
    "fire:right": "fire",
    "use": Depends(("eat", "drink"), lambda timestep: timestep.observation.features[:, 0] > 0),
    "taunt": None,
}


def timestep(thirst, legal):
    mask = np.array([[[name in names for name in OLD.names]] for names in legal])
    return TimeStep(Observation(np.array(thirst)[:, None]), ActionMask(mask), np.zeros(len(mask), int))


def test_the_diff_reads_by_segment():
    assert str(diff_layouts(OLD, NEW)).splitlines() == [
        "version 1 (7 actions) -> version 2 (7 actions)",
        "  moved: move:n..s 2-4 -> 0-2",
        "  merged: fire:left..right -> fire",
        "  appeared: eat at 4, drink at 5, wait at 6",
        "  vanished: use from 5, taunt from 6",
    ]
    assert not diff_layouts(OLD, OLD)


def test_a_migration_refines_the_diff():
    diff = diff_layouts(OLD, NEW, Migration(OLD, NEW, CHANGES))
    assert diff.merged == {"fire": ("fire:left", "fire:right"), "eat": ("use",), "drink": ("use",)}
    assert (diff.appeared, diff.vanished) == (("wait",), ("taunt",))


def test_only_moves_follow_from_names():
    assert Migration(OLD, NEW).uncovered == ("fire:left", "fire:right", "use", "taunt")
    assert Migration(OLD, NEW, CHANGES).uncovered == ()


def test_stored_turns_convert_by_their_own_state():
    migration = Migration(OLD, NEW, CHANGES)
    stored = timestep([0, 1], [{"use", "fire:right", "taunt"}, {"use", "move:s"}])
    table = migration.table(stored)
    masks = migration.convert_mask(table, stored.action_mask.legal)
    assert [[NEW.names[i] for i in np.flatnonzero(mask)] for mask in masks] == [
        ["fire", "eat"],
        ["move:s", "drink"],
    ]
    picks = migration.convert_picks(table, pack([[(0, 5), (0, 1)], [(0, 5)]]))
    assert picks.tolist() == [[[0, 4], [0, 3]], [[0, 5], [-1, -1]]]
    with pytest.raises(InputError, match="taunt has no successor"):
        migration.convert_picks(table, pack([[(0, 6)], []]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"fly": "fire"}, "old layout lacks"), ({"use": "fly"}, "new layout lacks"), ({"use": 3}, "got 3")],
)
def test_a_wrong_declaration_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        Migration(OLD, NEW, changes)
