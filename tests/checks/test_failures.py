"""The waiver that a failure names, and replays of faults that were met outside the checks."""

import json

import numpy as np
import pytest

from pipeline.actions.picks import pack
from pipeline.checks.failures import replay_of
from pipeline.checks.replay import reproduce
from pipeline.checks.settings import ValidationSettings
from pipeline.checks.validation import validate
from pipeline.envs.external import wrap
from pipeline.errors import ContractViolation, EmptyMaskError, EnvironmentFault
from tests.checks.faulty import RIGHT
from tests.checks.market import Market, MarketBatch, MarketSettings


def walk_right(name, kind, steps=10):
    fault = kind("met in training")
    fault.episode = np.int64(5), pack([[(0, RIGHT)]] * steps)
    return json.loads(json.dumps(replay_of(wrap(f"tests.checks.faulty:{name}"), fault)))


@pytest.mark.parametrize("kind", [EnvironmentFault, ContractViolation, EmptyMaskError])
@pytest.mark.parametrize(
    ("name", "check"), [("RaisesAtOnce", "sound"), ("NanReward", "contract"), ("EmptyMask", "never_empty")]
)
def test_a_fault_met_in_training_replays_whatever_training_called_it(name, check, kind):
    verdict = reproduce(walk_right(name, kind))
    assert (verdict.name, verdict.status) == (check, "failed")


def test_such_a_replay_passes_once_the_fault_is_gone():
    assert reproduce(walk_right("Corridor", EnvironmentFault, steps=3)).status == "passed"


def test_a_fault_without_its_episode_has_no_replay():
    assert replay_of(Market(MarketSettings()), EnvironmentFault("somewhere")) is None


def test_a_violation_names_its_own_waiver(monkeypatch):
    def step(self, picks):
        violation = ContractViolation("the stock is out of bounds")
        violation.waiver = "env.lenient=true"
        raise violation

    monkeypatch.setattr(MarketBatch, "step", step)
    contract = validate(Market(MarketSettings()), ValidationSettings(steps=32), 0).verdicts[0]
    for verdict in (contract, reproduce(contract.replay)):
        assert "env.lenient=true" in verdict.detail
        assert "No waiver" not in verdict.detail
