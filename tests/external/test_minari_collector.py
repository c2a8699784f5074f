"""The manual's way to record a dataset works with what the `minari` extra installs."""

import minari
import pytest

from examples.memory import Corridor
from pipeline.envs.external import wrap
from pipeline.envs.external.minari import read_minari


class MaskInInfo(Corridor):
    def reset(self, **options):
        observation, _ = super().reset(**options)
        return observation, {"action_mask": self.action_masks()}

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"action_mask": self.action_masks()}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_the_data_collector_records_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(MaskInInfo(), record_infos=True)
    _, info = env.reset(seed=0)
    actions = []
    done = False
    while not done:
        actions.append(int(info["action_mask"].argmax()))
        _, _, terminated, truncated, info = env.step(actions[-1])
        done = terminated or truncated
    env.create_dataset("corridor/first-v0")
    (episode,) = read_minari("corridor/first-v0", wrap(MaskInInfo))
    assert episode.picks[:, 0, 1].tolist() == actions
