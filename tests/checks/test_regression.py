import json
import shutil

import numpy as np
import pytest

from pipeline.actions.constraints import ActionMask
from pipeline.checks.baseline import decode_mask, digest_limits, encode_mask
from pipeline.checks.regression import check_regression, record_baseline
from pipeline.checks.replay import reproduce
from pipeline.checks.settings import RegressionSettings
from pipeline.envs.external import wrap
from pipeline.errors import EnvironmentFault, InputError
from tests.checks import faulty
from tests.checks.market import ACTIONS, Market, MarketSettings
from tests.checks.versions import WithHistory

CORRIDOR = "tests.checks.faulty:Corridor"


@pytest.fixture(scope="module", autouse=True)
def short_baselines():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.envs.contract.Environment.baseline_steps", 150)
        yield


@pytest.fixture(scope="module")
def baseline(short_baselines, tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "corridor.json"
    record_baseline(wrap(CORRIDOR), path)
    return path


def check(environment, path, migration=None):
    declared = migration and f"tests.checks.versions:{migration}"
    settings = RegressionSettings(baseline=str(path), migration=declared, lockstep_steps=150)
    return {verdict.name: verdict for verdict in check_regression(environment, settings).verdicts}


def statuses(verdicts):
    return [verdict.status for verdict in verdicts.values()]


def version_two(name):
    return wrap(f"tests.checks.versions:{name}", layout_version=2)


def reverse_the_actions(monkeypatch):
    monkeypatch.setattr(faulty.Corridor, "action_names", faulty.Corridor.action_names[::-1])
    monkeypatch.setattr(faulty, "MOVES", faulty.MOVES[::-1])


def test_an_unchanged_environment_passes(baseline):
    assert statuses(check(wrap(CORRIDOR), baseline)) == ["passed", "passed", "skipped", "skipped"]


def test_a_baseline_that_is_named_but_absent_is_refused():
    with pytest.raises(InputError, match=r"maskwright baseline mask_regression\.baseline=absent\.json"):
        check_regression(wrap(CORRIDOR), RegressionSettings(baseline="absent.json"))


def test_no_baseline_is_skipped_and_names_the_command():
    verdicts = check_regression(wrap(CORRIDOR), RegressionSettings()).verdicts
    assert {verdict.status for verdict in verdicts} == {"skipped"}
    assert "maskwright baseline" in verdicts[0].detail


def test_a_reorder_of_the_same_size_fails_without_a_new_version(baseline, monkeypatch):
    reverse_the_actions(monkeypatch)
    verdicts = check(wrap(CORRIDOR), baseline)
    assert statuses(verdicts) == ["failed", "passed", "skipped", "skipped"]
    assert "moved: left 0 -> 3" in verdicts["layout"].detail


def test_a_reorder_with_a_new_version_needs_no_declaration(baseline, monkeypatch):
    reverse_the_actions(monkeypatch)
    verdicts = check(wrap(CORRIDOR, layout_version=2), baseline)
    assert statuses(verdicts) == ["warning", "passed", "passed", "skipped"]


def test_a_changed_mask_is_shown_by_name_and_replays_until_it_is_repaired(baseline, monkeypatch):
    monkeypatch.setattr(faulty, "CELLS", 9)
    failure = check(wrap(CORRIDOR), baseline)["masks"]
    assert failure.status == "failed"
    assert "no longer allows leap" in failure.detail or "no longer allows right" in failure.detail
    replay = json.loads(json.dumps(failure.replay))
    assert reproduce(replay) == failure
    monkeypatch.undo()
    assert reproduce(replay).status == "passed"


def test_a_state_dependent_migration_passes_in_lockstep(baseline):
    verdicts = check(version_two("Compass"), baseline, "TO_COMPASS")
    assert statuses(verdicts) == ["warning", "passed", "passed", "passed"]
    assert "merged: left + right -> inward" in verdicts["layout"].detail


@pytest.mark.parametrize(("name", "status"), [("Compass", "passed"), ("Paid", "failed")])
def test_earlier_layouts_are_played_in_lockstep_at_every_check(name, status, tmp_path):
    environment = WithHistory(version_two(name).settings)
    record_baseline(environment, tmp_path / "new.json")
    assert statuses(check(environment, tmp_path / "new.json")) == ["passed", "passed", "passed", status]


def test_an_action_may_be_dropped_openly(baseline):
    assert check(version_two("NoLeap"), baseline, "DROP_LEAP")["lockstep"].status == "passed"


@pytest.mark.parametrize(
    ("name", "migration", "failed", "cause"),
    [
        ("Compass", "HALF", "migration", "actions of version 1: right."),
        ("Compass", "IGNORING_THE_STATE", "lockstep", "The same state"),
        ("Paid", "TO_COMPASS", "lockstep", "leap gives other rewards"),
    ],
)
def test_a_faulty_change_of_version_fails(baseline, name, migration, failed, cause):
    [failure] = [v for v in check(version_two(name), baseline, migration).values() if v.status == "failed"]
    assert failure.name == failed
    assert cause in failure.detail
    assert reproduce(failure.replay) == failure


def test_the_baseline_of_another_environment_is_refused(baseline):
    with pytest.raises(InputError, match=r"baseline of .*Corridor, not of .*Hooked"):
        check(wrap("tests.checks.faulty:Hooked"), baseline)


@pytest.mark.parametrize("kind", ACTIONS)
def test_a_sweep_over_settings_does_not_trip_the_baseline(kind, tmp_path):
    record_baseline(Market(MarketSettings(kind=kind)), tmp_path / "market.json")
    assert statuses(check(Market(MarketSettings(fault="empty_side")), tmp_path / "market.json"))[:2] == ["passed"] * 2


@pytest.mark.parametrize(
    ("prices", "cause"),
    [((1.0, 2.0, 5.0), "no longer allows buy:jam at point 0"), ((1.0, 2.0, 2.9), "other costs")],
)
def test_changed_constraints_fail(prices, cause, tmp_path, monkeypatch):
    record_baseline(Market(MarketSettings()), tmp_path / "market.json")
    monkeypatch.setattr(Market, "prices", prices)
    assert cause in check(Market(MarketSettings()), tmp_path / "market.json")["masks"].detail


def test_an_environment_that_does_not_repeat_gets_no_baseline(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(faulty.Corridor, "action_masks", lambda self: np.array([0, 0, 0, 1]) | (rng.random() < 0.5))
    monkeypatch.setattr(faulty, "MOVES", (0, 0, 0, 0))
    with pytest.raises(EnvironmentFault, match="does not repeat itself"):
        record_baseline(wrap(CORRIDOR), tmp_path / "never.json")
    assert list(tmp_path.iterdir()) == []


def test_recording_replaces_a_baseline_but_no_other_file(baseline, tmp_path):
    shutil.copy(baseline, tmp_path / "again.json")
    record_baseline(wrap(CORRIDOR), tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == baseline.read_bytes()
    (tmp_path / "notes.json").write_text("[1]")
    with pytest.raises(InputError, match="is kept"):
        record_baseline(wrap(CORRIDOR), tmp_path / "notes.json")
    assert (tmp_path / "notes.json").read_text() == "[1]"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 9}, "version 9"),
        ({"format": "x"}, "no maskwright-mask-baseline"),
        ({"episodes": "AAAA"}, "damaged"),
    ],
)
def test_a_damaged_baseline_is_refused(baseline, tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(baseline.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        check(wrap(CORRIDOR), tmp_path / "bad.json")


def test_a_stored_mask_does_not_depend_on_padding():
    mask = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 1], [0, 0, 0]], bool)
    assert encode_mask(mask) == encode_mask(mask[:3]) == "181"
    assert decode_mask("181", 3).tolist() == mask[:3].tolist()
    assert decode_mask("0", 3).shape == (0, 3)


def test_conflicts_count_alike_wherever_the_offer_holds_them():
    legal, none = np.ones((1, 3, 1), bool), np.full((1, 3, 1), -1)
    listed = ActionMask(legal, conflicts=np.array([[[2], [-1], [-1]]]))
    apart = ActionMask(legal, conflicts=none, more_conflicts=np.array([[[0, 2]]]))
    assert digest_limits(listed) == digest_limits(apart) != digest_limits(ActionMask(legal, conflicts=none))
