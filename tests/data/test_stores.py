import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import PickRules
from pipeline.data.headers import Header
from pipeline.data.policies import SavedPolicy
from pipeline.data.trajectories import Steps, Trajectories
from pipeline.errors import IllegalActionError, InputError
from pipeline.evaluation.players import ExpertPlayer
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn.demonstrations import record_episodes
from pipeline.policy.network import Network
from pipeline.policy.settings import MultiActionSettings
from tests.policy.scenes import SMALL

CITY = City(CitySettings(spacing=3.0))
SEEDS = [11, 12, 13]


def record(player=ExpertPlayer):
    env = CITY.make(2)
    return list(record_episodes(env, player(env, "payback", PickRules.of(env.spec.actions)), np.array(SEEDS)))


@pytest.fixture
def stored(tmp_path):
    network = Network.seeded(CITY.spec.observations, CITY.spec.actions, SMALL, seed=3)
    SavedPolicy(Header.of(CITY), network, MultiActionSettings(mode="flat")).save(tmp_path / "policy")
    Trajectories.write(tmp_path / "trajectories", Header.of(CITY), "expert", SEEDS, record())
    return network


def open_whole(folder):
    return SavedPolicy.load(folder) if folder.name == "policy" else list(Trajectories.open(folder))


def test_stored_files_come_back_whole(stored, tmp_path):
    policy = open_whole(tmp_path / "policy")
    torch.testing.assert_close(policy.network.state_dict(), stored.state_dict(), rtol=0, atol=0)
    assert (policy.header.spec, policy.multi_action.mode) == (CITY.spec, "flat")
    steps = Steps.concat(open_whole(tmp_path / "trajectories"))
    np.testing.assert_equal(dict(steps.arrays()), dict(Steps.concat(record()).arrays()))
    assert steps.episode.tolist() == np.repeat([0, 1, 2], 31).tolist()
    assert np.flatnonzero(steps.final).tolist() == (np.flatnonzero(steps.terminated) + 1).tolist() == [30, 61, 92]


@pytest.mark.parametrize(("kind", "file"), [("policy", "weights.safetensors"), ("trajectories", "00001.npz")])
def test_a_cut_off_file_or_a_newer_format_is_refused(stored, tmp_path, kind, file):
    path, manifest = tmp_path / kind / file, tmp_path / kind / "manifest.json"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="cut off or altered"):
        open_whole(tmp_path / kind)
    for version, message in ((3, "format version 3.*Upgrade"), ("1", "format version '1'.*damaged")):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": version}))
        with pytest.raises(InputError, match=message):
            open_whole(tmp_path / kind)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trajectories", r"manifest\.json is no maskwright-policy file"),
        ("polcy", "no such folder"),
        (".", r"Did you mean .*policy\?"),
    ],
)
def test_another_folder_is_not_taken_for_a_policy(stored, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        SavedPolicy.load(tmp_path / name)


def test_fingerprints_ignore_the_number_of_slots(tmp_path):
    settings = CitySettings()
    larger = City(replace(settings, generator=replace(settings.generator, slots_per_hub=300)))
    assert Header.of(larger).to_json("policy")["observation_fingerprint"] == CITY.spec.observations.fingerprint
    Header.of(CITY).require_fit(larger.spec, tmp_path)


def test_an_expert_action_outside_its_mask_is_reported_by_episode_step_and_pick():
    class Careless(ExpertPlayer):
        calls = 0

        def act(self, timestep, rows):
            picks, self.calls = super().act(timestep, rows), self.calls + 1
            if self.calls == 5:
                picks[1, 1] = picks[1, 0]
            return picks

    with pytest.raises(IllegalActionError, match=r"episode 1, step 4, pick 1 \([SML] at point \d+\)"):
        record(Careless)
