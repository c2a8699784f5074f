import json
from dataclasses import replace

import pytest

from pipeline.checks.replay import reproduce
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.testing import assert_valid
from pipeline.checks.validation import validate
from pipeline.envs.external import wrap
from pipeline.errors import CheckFailed, InputError
from tests.checks import faulty

SMALL = {
    "steps": 640,
    "branch_steps": 500,
    "repeat_steps": 160,
    "shorten_steps": 300,
    "instances": 8,
    "validator_calls": 1200,
    "round_trips": 200,
}
QUICK = ValidationSettings(**SMALL)


def verdicts(name, settings=QUICK, **env):
    findings = validate(wrap(f"tests.checks.faulty:{name}", **env), settings, 0)
    return {verdict.name: verdict for verdict in findings.verdicts}


def only_failure(found):
    [failure] = [verdict for verdict in found.values() if verdict.status == "failed"]
    return failure


def assert_replays(verdict):
    again = reproduce(json.loads(json.dumps(verdict.replay)))
    assert (again.name, again.status) == (verdict.name, verdict.status)


def test_with_every_hook_every_check_passes():
    assert [verdict.status for verdict in verdicts("Hooked").values()] == ["passed"] * 10


def test_without_hooks_their_checks_are_skipped_and_name_the_hook():
    unpassed = {name: v for name, v in verdicts("Corridor").items() if v.status != "passed"}
    assert set(unpassed) == {"complete", "round_trip", "snapshot", "invariants"}
    assert {verdict.status for verdict in unpassed.values()} == {"skipped"}
    assert "accepts_action()" in unpassed["complete"].detail


@pytest.mark.parametrize(
    ("name", "check", "causes"),
    [
        ("OutsideSpace", "contract", ["observation"]),
        ("NanReward", "contract", ["reward", "NaN"]),
        ("HugeReward", "contract", ["reward of size 1e+20", "float32"]),
        ("SoftMask", "contract", ["0.5"]),
        ("TwoMasks", "contract", ["action_masks()", "info"]),
        ("EmptyMask", "never_empty", ["No action is legal"]),
        ("LeapsTheWall", "sound", ["leap is legal by the mask", "that is a wall"]),
        ("Rejects", "sound", ["leap is legal by the mask", "checks.heuristic_mask=true"]),
        ("HidesRest", "complete", ["hides rest", "checks.heuristic_mask=true"]),
        ("Unseeded", "deterministic", ["observation in a new instance", "checks.deterministic=false"]),
        ("Leaky", "deterministic", ["leaks across resets"]),
        ("Misnamed", "round_trip", ["leap (index 2) comes back as right"]),
        ("SnapshotWithoutChance", "snapshot", ["another observation"]),
        ("LosesCoins", "invariants", ["a coin is missing"]),
    ],
)
def test_a_planted_fault_fails_its_check_alone_and_replays(name, check, causes):
    failure = only_failure(verdicts(name))
    assert failure.name == check
    assert [cause for cause in causes if cause not in failure.detail] == []
    assert_replays(failure)


@pytest.mark.parametrize(("name", "check"), [("RareEmptyMask", "never_empty"), ("RareRaise", "sound")])
def test_the_defaults_catch_a_fault_in_one_state_in_a_thousand(name, check):
    failure = only_failure(verdicts(name, ValidationSettings()))
    assert failure.name == check
    assert_replays(failure)


def test_the_action_list_is_shortened():
    def length(budget):
        return len(
            verdicts("LosesCoins", replace(QUICK, shorten_steps=budget, instances=1))["invariants"].replay["actions"]
        )

    assert length(300) <= 5 < length(0)


def test_branching_finds_what_play_alone_does_not():
    def passes(branch_steps):
        settings = ValidationSettings(steps=1, branch_steps=branch_steps)
        return [validate(wrap(faulty.RaisesAtOnce), settings, seed).passed for seed in range(4)]

    assert any(passes(0))
    assert not any(passes(100))


def test_a_hang_is_named_and_not_waited_for_again_and_again(monkeypatch):
    sleeps, sleep = [], faulty.time.sleep
    monkeypatch.setattr(faulty.time, "sleep", lambda seconds: (sleeps.append(seconds), sleep(seconds)))
    failure = only_failure(verdicts("Hangs", replace(QUICK, branch_steps=0), timeout=0.5))
    assert "Hangs: step()" in failure.detail
    assert "hung" in failure.detail
    assert len(sleeps) == 2


@pytest.mark.parametrize(("exclusive", "status"), [(False, "warning"), (True, "failed")])
def test_twins_fail_only_an_exclusive_layout(exclusive, status):
    verdict = verdicts("Twins", replace(QUICK, branch_steps=3000), exclusive=exclusive)["unambiguous"]
    assert verdict.status == status
    assert "right = forward" in verdict.detail
    assert_replays(verdict)


def test_actions_that_differ_only_later_are_no_twins():
    assert verdicts("LateEffect", replace(QUICK, branch_steps=3000))["unambiguous"].status == "passed"


def test_coverage_names_what_was_never_legal():
    findings = validate(wrap(faulty.DeadAction), QUICK, 0)
    [coverage] = [verdict for verdict in findings.verdicts if verdict.name == "coverage"]
    assert (coverage.status, coverage.detail) == ("warning", "Never legal (1): forward.")
    assert findings.coverage["forward"] == (0, 0)
    assert findings.coverage["rest"][0] == sum(played for _, played in findings.coverage.values()) == QUICK.steps


def test_a_reward_of_a_billion_is_fine():
    assert verdicts("HugeReward", kwargs={"scale": 1e9})["contract"].status == "passed"


def test_global_chance_is_a_warning():
    verdict = verdicts("GlobalChance")["deterministic"]
    assert verdict.status == "warning"
    assert "global generators" in verdict.detail


@pytest.mark.parametrize(("rate", "status"), [(0.5, "warning"), (0.001, "failed")])
def test_a_heuristic_mask_is_held_to_its_rate(rate, status):
    assert verdicts("Rejects", replace(QUICK, heuristic_mask=True, rejection_rate=rate))["sound"].status == status


def test_a_heuristic_mask_reports_recall_but_may_not_raise():
    waived = replace(QUICK, heuristic_mask=True, rejection_rate=1.0)
    findings = validate(wrap(faulty.HidesRest), waived, 0)
    assert findings.passed
    assert 0.9 < findings.metrics["mask_recall"] < 1
    assert only_failure(verdicts("LeapsTheWall", waived)).name == "sound"


def test_waived_determinism_is_a_warning_and_skips_what_rests_on_it():
    found = verdicts("Unseeded", replace(QUICK, deterministic=False))
    statuses = [found[name].status for name in ("deterministic", "unambiguous", "snapshot", "sound")]
    assert statuses == ["warning", "skipped", "skipped", "passed"]


def test_notes_are_a_warning():
    notes = assert_valid("FrozenLake-v1", **SMALL).verdicts[-1]
    assert (notes.name, notes.status) == ("notes", "warning")
    assert "no mask" in notes.detail


def test_one_line_in_a_users_tests():
    assert assert_valid(faulty.Corridor(), **SMALL).passed
    with pytest.raises(CheckFailed, match=r"EmptyMask failed validation:\n  never_empty: No action"):
        assert_valid(faulty.EmptyMask, **SMALL)
    with pytest.raises(InputError, match="Did you mean steps"):
        assert_valid(faulty.Corridor, stepz=1)
    with pytest.raises(InputError, match="only with heuristic_mask"):
        assert_valid(faulty.Corridor, rejection_rate=0.1)


@pytest.mark.parametrize(
    ("source", "kwargs"),
    [
        ("Taxi", {}),
        ("pettingzoo.classic.tictactoe_v3:env", {}),
        ("pettingzoo.classic.connect_four_v3:env", {}),
        ("sb3_contrib.common.envs:InvalidActionEnvDiscrete", {"dim": 20, "n_invalid_actions": 10}),
        ("sb3_contrib.common.envs:InvalidActionEnvMultiDiscrete", {"dims": [2, 3], "n_invalid_actions": 1}),
        ("sb3_contrib.common.envs:InvalidActionEnvMultiBinary", {"dims": 3, "n_invalid_actions": 1}),
    ],
)
def test_correct_public_environments_pass_even_as_exclusive(source, kwargs):
    assert assert_valid(wrap(source, kwargs=kwargs, exclusive=True), **SMALL | {"instances": 4}).passed
