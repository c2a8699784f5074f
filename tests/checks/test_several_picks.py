import json

import pytest

from pipeline.checks.replay import reproduce
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.validation import validate
from pipeline.errors import InputError
from tests.checks.market import ACTIONS, Market, MarketSettings

QUICK = ValidationSettings(steps=800, branch_steps=600, repeat_steps=200, shorten_steps=100)


def verdicts(kind, fault="", seed=0):
    findings = validate(Market(MarketSettings(kind=kind, fault=fault)), QUICK, seed)
    return {verdict.name: verdict for verdict in findings.verdicts}


@pytest.mark.parametrize("kind", ACTIONS)
def test_a_correct_environment_passes_what_applies_and_skips_the_rest(kind):
    statuses = {name: verdict.status for name, verdict in verdicts(kind).items()}
    assert statuses == {
        "contract": "passed",
        "never_empty": "skipped" if kind == "budget" else "passed",
        "sound": "passed",
        "complete": "skipped",
        "deterministic": "passed",
        "unambiguous": "passed",
        "round_trip": "skipped",
        "snapshot": "passed",
        "coverage": "passed",
        "invariants": "skipped",
    }


@pytest.mark.parametrize(
    ("kind", "fault", "check", "cause"),
    [
        ("budget", "infinite", "contract", "observation field day is infinite"),
        ("budget", "short_mask", "contract", "the mask has shape (1, 3, 2)"),
        ("budget", "undeclared_conflict", "sound", "stalls 0 and 1 are rivals"),
        ("budget", "shared_snapshot", "snapshot", "gives another observation"),
        ("pairs", "dead_end", "never_empty", "Nothing is legal after buy:jam at point"),
        ("refined", "forgetful", "sound", "a good was bought twice"),
        ("segments", "empty_side", "never_empty", "Nothing is legal in side"),
        ("segments", "tea_is_jam", "unambiguous", "side:jam = side:tea"),
    ],
)
def test_a_planted_fault_fails_its_check_alone_and_replays(kind, fault, check, cause):
    [failure] = [verdict for verdict in verdicts(kind, fault).values() if verdict.status == "failed"]
    assert failure.name == check
    assert cause in failure.detail
    again = reproduce(json.loads(json.dumps(failure.replay)))
    assert (again.name, again.status) == (check, "failed")
    assert again.detail in failure.detail

    failure.replay["env"]["fault"] = ""
    assert reproduce(failure.replay).status == "passed"


def test_nothing_passes_on_play_that_was_stopped():
    assert {verdict.status for verdict in verdicts("budget", "infinite").values()} == {"failed", "skipped"}


def test_equal_seeds_give_equal_findings_and_progress_reaches_one():
    market, progress = Market(MarketSettings()), []
    assert validate(market, QUICK, 3, progress.append) == validate(market, QUICK, 3)
    assert progress == sorted(progress)
    assert progress[-1] == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "no maskwright-replay"),
        ({"format_version": 2}, "version 2"),
        ({"seed": -1}, "out of range"),
        ({"actions": [[[0, 9]]]}, "outside the 3"),
        ({"symptom": "twins"}, "choices"),
        ({"symptom": None}, "lacks its symptom"),
    ],
)
def test_a_damaged_replay_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        reproduce(verdicts("budget", "infinite")["contract"].replay | change)
