from dataclasses import replace

import pytest

from pipeline.checks.regression import check_regression
from pipeline.checks.settings import RegressionSettings, ValidationSettings
from pipeline.checks.validation import validate
from pipeline.games.city import City
from pipeline.games.mahjong import Mahjong
from pipeline.games.mahjong.settings import MahjongSettings

QUICK = ValidationSettings(
    steps=800,
    branch_steps=900,
    repeat_steps=200,
    shorten_steps=50,
    validator_calls=3000,
    round_trips=200,
    invariant_states=100,
)


def unambiguous(environment, settings=QUICK):
    return next(v for v in validate(environment, settings, 0).verdicts if v.name == "unambiguous")


def test_the_city_is_valid():
    assert validate(City(), replace(QUICK, steps=500, branch_steps=200), 0).passed


def test_the_city_keeps_to_its_small_baseline():
    verdicts = check_regression(City(), RegressionSettings()).verdicts
    assert [(v.name, v.status) for v in verdicts[:2]] == [("layout", "passed"), ("masks", "passed")]
    assert City.mask_baseline.stat().st_size < 60_000


@pytest.mark.parametrize(("layout", "status"), [(145, "passed"), (211, "warning")])
def test_only_the_old_mahjong_layout_has_twins(layout, status):
    verdict = unambiguous(Mahjong(MahjongSettings(layout=layout)))
    assert verdict.status == status
    assert ("DISCARD:red = KONG_RED:red" in verdict.detail or "= KONG_SKIN" in verdict.detail) == (layout == 211)
