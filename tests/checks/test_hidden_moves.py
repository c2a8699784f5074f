import logging
import time
import warnings

import numpy as np
import pytest

from tests.checks.faulty import LEAP, REST, Corridor, HidesRest, Hooked
from tests.checks.flock import Flock
from tests.checks.verdicts import alarms, replayed, verdicts_of


class Hides(Corridor):
    """Resting is always legal."""

    def action_masks(self):
        return super().action_masks() & ((np.arange(4) != REST) | (self.cell != 5))


class Flags(Hides):
    def step(self, action):
        fits = self.fits(action)
        return *super().step(action if fits else REST)[:4], {"illegal_move": not fits}


class WithSnapshots(Hides):
    save_snapshot, load_snapshot = Hooked.save_snapshot, Hooked.load_snapshot


class Spoils(Hides):
    """An illegal move ruins the instance, and no reset mends it."""

    ruined = False

    def observe(self):
        return super().observe() + self.ruined

    def step(self, action):
        self.ruined |= not self.fits(action)
        return super().step(action)


class Ignores(Corridor):
    def step(self, action):
        return super().step(action if self.fits(action) else REST)


class RejectsOnlyLeaps(Corridor):
    def step(self, action):
        return super().step(action if self.fits(action) or (action == LEAP and self.cell == 7) else REST)


class Complains(Corridor):
    def step(self, action):
        if not self.fits(action):
            print("a wall")
            logging.getLogger("corridor").warning("a wall")
            warnings.warn("a wall", stacklevel=1)
        return super().step(action)


class Freezes(Corridor):
    freezes = 0

    def step(self, action):
        if not self.fits(action):
            Freezes.freezes += 1
            time.sleep(3600)
        return super().step(action)


@pytest.mark.parametrize("kind", [Hides, Flags, WithSnapshots, Spoils])
def test_a_hidden_move_is_a_warning_that_replays(kind):
    found = verdicts_of(kind, probe_steps=700)
    assert alarms(found) == ["hidden_moves"]
    for verdict in (found["hidden_moves"], replayed(found["hidden_moves"])):
        assert verdict.status == "warning"
        assert "The mask hides rest" in verdict.detail


def test_the_replay_passes_once_the_move_is_unmasked(monkeypatch):
    verdict = verdicts_of(Hides)["hidden_moves"]
    monkeypatch.setattr(Hides, "action_masks", Corridor.action_masks)
    assert replayed(verdict).status == "passed"


@pytest.mark.parametrize(("hides", "status"), [(False, "passed"), (True, "warning")])
def test_a_parallel_environment_is_judged_once_every_agent_has_chosen(hides, status):
    assert verdicts_of(Flock, {"kwargs": {"birds": 3, "hides": hides}})["hidden_moves"].status == status


@pytest.mark.parametrize(
    ("kind", "settings", "reason"),
    [
        (Ignores, {}, "neither raised on nor flagged"),
        (RejectsOnlyLeaps, {}, "rejected only"),
        (Hides, {"heuristic_mask": True}, "heuristic"),
        (Hides, {"probe_steps": 0}, "checks.probe_steps"),
        (Hides, {"deterministic": False}, "a second time"),
    ],
)
def test_it_is_skipped_where_it_can_show_nothing(kind, settings, reason):
    verdict = verdicts_of(kind, **settings)["hidden_moves"]
    assert verdict.status == "skipped"
    assert reason in verdict.detail


def test_an_environment_with_a_validator_is_given_no_illegal_move():
    assert "hidden_moves" not in verdicts_of(HidesRest)


def test_rejecting_every_one_passes_and_prints_nothing(capfd, caplog, recwarn):
    assert verdicts_of(Complains)["hidden_moves"].status == "passed"
    assert tuple(capfd.readouterr()) == ("", "")
    assert not caplog.records
    assert not recwarn


def test_a_hang_ends_the_search_and_fails_nothing():
    found = verdicts_of(Freezes, {"timeout": 1})
    assert alarms(found) == []
    assert "hung" in found["hidden_moves"].detail
    assert Freezes.freezes == 1


def test_an_error_that_speaks_of_a_hang_is_a_rejection_like_any_other():
    class Gallery(Corridor):
        def step(self, action):
            if not self.action_masks()[action]:
                raise ValueError("no picture can be hung: the wall is full")
            return super().step(action)

    assert verdicts_of(lambda: Gallery())["hidden_moves"].status == "passed"


@pytest.mark.parametrize(
    ("game", "status"),
    [
        ("Taxi", "skipped"),
        ("tictactoe_v3", "passed"),
        ("connect_four_v3", "passed"),
        ("leduc_holdem_v4", "passed"),
        ("pettingzoo.classic.leduc_holdem_v4:raw_env", "skipped"),
    ],
)
def test_public_environments_raise_no_alarm(game, status):
    found = verdicts_of(game, steps=800)
    assert alarms(found) == []
    assert found["hidden_moves"].status == status
