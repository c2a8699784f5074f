"""Rehearsal holds a policy to its clone on the demonstrations' states."""

import numpy as np
import pytest

import maskwright
from tests.library.toys import SMALL, UPDATE, Match, mask_of
from tests.workflow.runs import without_charts

pytestmark = pytest.mark.usefixtures("workdir")
FREE_TO_MOVE = {
    "bc.epochs": 30,
    "bc.lr": 0.03,
    "ppo.anchor_coef": 0,
    "ppo.clone_lr_scale": 1,
    "ppo.clone_temperature": 8,
}


def wrong_digit(digit, mask):
    return (digit + 2) % 4


def train(coef, settings=None, **options):
    config = SMALL | FREE_TO_MOVE | {"ppo.rehearsal_coef": coef} | (settings or {})
    with without_charts():
        return maskwright.train(Match, 16 * UPDATE, config=config, **options)


def test_a_heavy_rehearsal_keeps_a_bad_clone_that_a_light_one_lets_ppo_mend():
    light = train(1e-6, expert=wrong_digit)
    heavy = train(100, expert=wrong_digit)
    assert [light.policy.act(digit, mask_of(digit)) for digit in range(4)] == [0, 1, 2, 3]
    assert [heavy.policy.act(digit, mask_of(digit)) for digit in range(4)] == [2, 3, 0, 1]
    assert light.history[-1]["rehearsal_kl"] > 1
    assert np.max([row.get("rehearsal_kl", 0) for row in heavy.history]) < 0.1


def test_without_demonstrations_the_run_says_that_nothing_is_rehearsed(capsys):
    assert not any("rehearsal_kl" in row for row in train(100).history)
    assert "ppo.rehearsal_coef has no effect: there is no expert" in "".join(capsys.readouterr())


def test_a_saved_policy_is_rehearsed_as_a_clone_is():
    train(0).policy.save("right")
    result = train(100, {"ppo.init": "right"}, expert=wrong_digit)
    assert result.history[-1]["rehearsal_kl"] < 0.1
    assert result.metrics["ppo"]["mean"] == 4
