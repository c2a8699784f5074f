"""A release's checkpoint resumes under the settings that it stores, whatever today's defaults are."""

import shutil

from tests.release import uses
from tests.release.uses import CITY, LEARNING, SUMS, TINY, maskwright


def test_a_named_checkpoint_needs_none_of_its_settings_repeated(expected):
    assert maskwright("run", *TINY, *CITY, "ppo.resume=city.ckpt", "out_dir=unprompted") == 0
    uses.assert_same_training("unprompted", expected["training"]["city"])


def test_a_run_that_the_release_left_unfinished_carries_on_from_its_checkpoint(expected, games):
    shutil.copytree("unfinished", "carried-on")
    assert (
        maskwright("run", *TINY, *LEARNING, *SUMS, "ppo.resume=carried-on/checkpoint.ckpt", "out_dir=carried-on") == 0
    )
    assert "load_training_state" in games.CALLED
    uses.assert_same_training("carried-on", expected["training"]["unfinished"])
