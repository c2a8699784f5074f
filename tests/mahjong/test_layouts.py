"""The two layouts, the move between them, and the faults that the checks must catch."""

import numpy as np
import pytest

from pipeline.checks.regression import check_regression
from pipeline.checks.settings import RegressionSettings, ValidationSettings
from pipeline.checks.validation import validate
from pipeline.envs.loading import load_environment
from pipeline.errors import IllegalActionError
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.layouts import CODECS
from tests.mahjong.driving import dealt, in_play, play_out

BUDGET = ValidationSettings(
    steps=1_000,
    branch_steps=1_000,
    repeat_steps=200,
    shorten_steps=50,
    validator_calls=15_000,
    round_trips=1_000,
    invariant_states=1_000,
)


def verdicts(environment):
    found = validate(environment, BUDGET, 0).verdicts
    found += check_regression(environment, RegressionSettings(lockstep_steps=200)).verdicts
    return {verdict.name: verdict for verdict in found}


def test_index_ranges():
    assert CODECS[145].layout.starts == (0, 34, 37, 38, 39, 73, 107, 108, 109, 143, 144, 145)
    assert CODECS[211].layout.starts == (0, 34, 37, 38, 39, 73, 107, 141, 175, 209, 210, 211)


@pytest.mark.parametrize(
    ("action", "index", "name"),
    [
        ((0, 2), 2, "DISCARD:3m"),
        ((1, 2), 36, "CHOW:high"),
        ((5, 9), 82, "KONG_CONCEALED:1s"),
        ((6, 0), 107, "KONG_RED"),
        ((7, 0), 108, "KONG_LAZY"),
        ((8, 33), 142, "KONG_SKIN:white"),
        ((9, -1), 143, "WIN"),
    ],
)
def test_actions_indices_and_names(action, index, name):
    codec = CODECS[145]
    assert (codec.encode(*action), codec.decode(index), codec.layout.names[index]) == (index, action, name)


@pytest.mark.parametrize("action", [(6, 31), (0, 34), (0, -1), (1, 3), (11, 0), (-1, 0)])
def test_an_action_outside_the_layout_is_refused(action):
    with pytest.raises(IllegalActionError):
        CODECS[145].encode(*action)


def test_the_layouts_play_in_lockstep():
    old = dealt(128, layout=211)
    new = dealt(128)
    migration = Mahjong(MahjongSettings()).migration(CODECS[211].layout)
    merged = 0
    assert migration.uncovered == ()
    for actions in play_out(old, np.random.default_rng(0), 0.6):
        before = old.observe()
        after = new.observe()
        table = migration.table(before)
        assert (migration.convert_mask(table, before.action_mask.legal) == after.action_mask.legal).all()
        assert (before.observation.features == after.observation.features).all()
        picks = migration.convert_picks(table, as_picks(actions))
        merged += (in_play(old) & (actions < 34) & (picks[:, 0, 1] >= 34)).sum()
        new.step(picks)
    assert merged > 20
    assert old.games["payments"].any()
    assert (old.games == new.games).all()


def test_the_145_layout_passes_every_check():
    found = verdicts(Mahjong(MahjongSettings()))
    assert {name for name, verdict in found.items() if verdict.status != "passed"} <= {"coverage"}


def test_the_duplicates_of_the_211_layout_are_reported():
    found = verdicts(Mahjong(MahjongSettings(layout=211)))
    assert found["unambiguous"].status == "warning"
    assert "DISCARD:red = KONG_RED:red" in found["unambiguous"].detail
    assert "failed" not in {verdict.status for verdict in found.values()}


@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        ("SpecialDiscards", {"unambiguous", "invariants", "masks"}),
        ("SpecialDiscardsAfterClaim", {"invariants", "masks"}),
        ("KongRemovesTileZero", {"sound"}),
        ("ListsTileAsParameter", {"round_trip"}),
        ("StepsByOldRanges", {"sound"}),
        ("SkinsBeforeWild", {"layout"}),
    ],
)
def test_a_planted_fault_is_caught(fault, caught_by):
    found = verdicts(load_environment({"class": f"tests.mahjong.faults:{fault}"}))
    assert {name for name, verdict in found.items() if verdict.status == "failed"} >= caught_by
