import sys
from dataclasses import replace

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces

from examples.knapsack import Knapsack
from pipeline.envs.external import wrap
from pipeline.envs.external.minari import read_minari, write_minari
from pipeline.errors import InputError
from tests.external.toys import Counter, Race, Shelf, Still, record

IMAGE = spaces.Dict({"image": spaces.Box(0, 255, (32, 32, 3), np.uint8), "action_mask": spaces.MultiBinary(5)}, seed=0)
pytestmark = pytest.mark.filterwarnings("ignore:.*is set to None")


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def contents(episode):
    """A dataset has no place for what a truncation withholds."""
    arrays = {name: array for name, array in episode.timesteps.arrays() if not name.endswith("withheld")}
    return vars(episode) | {"timesteps": arrays}


def store(name, env, steps, infos):
    """A dataset as Minari itself writes one, from play in Gymnasium. `infos` selects the masks to keep."""
    observation, info = env.reset(seed=0)
    observations, masks, actions = [observation], [info.get("action_mask")], []
    for _ in range(steps):
        actions.append(env.action_space.sample(masks[-1]))
        observation, _, _, _, info = env.step(actions[-1])
        observations.append(observation)
        masks.append(info.get("action_mask"))
    ends = [False] * steps
    buffer = minari.data_collector.EpisodeBuffer(
        observations=observations,
        actions=actions,
        rewards=[0.0] * steps,
        terminations=ends,
        truncations=ends,
        infos={} if infos is None else {"action_mask": masks[infos]},
    )
    minari.create_dataset_from_buffers(name, [buffer], env=env)


def images():
    observation = IMAGE.sample() | {"action_mask": np.array([1, 0, 0, 1, 1])}
    return Still(IMAGE, observation, spaces.MultiDiscrete([2, 3], start=[4, -1]))


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("Taxi", {}),
        (Counter, {"frame_stack": 2}),
        (images, {}),
        (Knapsack, {}),
        (Shelf, {"kwargs": {"refined": False}}),
    ],
)
def test_episodes_survive_a_round_trip(source, settings):
    environment = wrap(source, max_episode_steps=6, **settings)
    episodes = [record(environment, seed) for seed in (0, 1)]
    folder = write_minari(episodes, environment, "toys/play-v0")
    assert minari.load_dataset("toys/play-v0").total_episodes == 2
    assert "toys/play-v0" in minari.list_local_datasets()
    for name in ("toys/play-v0", folder):
        np.testing.assert_equal(list(map(contents, read_minari(name, environment))), list(map(contents, episodes)))


def test_masks_line_up_with_their_observations():
    env = gymnasium.make("Taxi")
    store("taxi-v0", env, 20, slice(None))
    (episode,) = read_minari("taxi-v0", wrap("Taxi"))
    states, legal = episode.timesteps.observation.features[:-1, 0], episode.timesteps.action_mask.legal[:, 0]
    assert np.array_equal(legal[:-1], [env.unwrapped.action_mask(int(state)) for state in states])
    assert legal[np.arange(20), episode.picks[:, 0, 1]].all()
    assert not legal[-1].any()


@pytest.mark.parametrize(("infos", "message"), [(None, "no masks"), (slice(1, None), "5 actions need 6 masks")])
def test_missing_masks_never_mean_all_legal(infos, message):
    store("taxi-v0", gymnasium.make("Taxi"), 5, infos)
    with pytest.raises(InputError, match=f"taxi-v0, episode 0: .*{message}"):
        list(read_minari("taxi-v0", wrap("Taxi")))


def test_an_environment_without_masks_needs_none():
    store("still-v0", Still(), 3, None)
    (episode,) = read_minari("still-v0", wrap(Still))
    assert episode.timesteps.action_mask.legal[:-1].all()


def test_a_dataset_must_exist_and_fit():
    store("still-v0", Still(), 3, None)
    with pytest.raises(InputError, match="Nothing is downloaded"):
        read_minari("absent-v0", wrap(Still))
    with pytest.raises(InputError, match=r"action space Discrete\(3\), but .* needs Discrete\(6\)"):
        read_minari("still-v0", wrap("Taxi"))
    with pytest.raises(InputError, match="one player"):
        read_minari("still-v0", wrap(Race))


def test_a_failed_export_leaves_nothing_and_none_overwrites(tmp_path):
    environment = wrap(Counter)
    episode = record(environment, 0)
    with pytest.raises(InputError, match="a reward for each"):
        write_minari([episode, replace(episode, rewards=episode.rewards[1:])], environment, "count-v0")
    with pytest.raises(InputError, match="looks like name-v0"):
        write_minari([episode], environment, "../count-v0")
    assert not list(tmp_path.iterdir())
    write_minari([episode], environment, "count-v0")
    with pytest.raises(InputError, match="exists already"):
        write_minari([episode], environment, "count-v0")


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(InputError, match=r'pip install "maskwright\[minari\]"'):
        read_minari("any-v0", wrap(Still))
