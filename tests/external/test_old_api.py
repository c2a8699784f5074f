"""Environments of the old `gym` package, half-ported ones, and ids of other versions."""

import itertools
import random
from importlib import import_module
from typing import ClassVar

import gymnasium
import numpy as np
import pytest

from pipeline.envs.external import wrap
from pipeline.errors import EnvironmentFault, InputError
from tests.external.toys import Race, choose, playthrough, start


@pytest.fixture
def gym():
    return pytest.importorskip("gym")


def kiln(library=gymnasium, spaces=gymnasium.spaces, seeded=False, info=False, results=4):
    """A class with any mix of old traits. It pays the action, and times out after three steps."""

    class Kiln(library.Env):
        action_space = spaces.Discrete(3)
        observation_space = spaces.Dict({"heat": spaces.Box(0, 1, (4,)), "action_mask": spaces.MultiBinary(3)})

        def __init__(self):
            self.generators = np.random, np.random.default_rng(), random.Random()
            _, self.own, self.plain = self.generators

        def look(self):
            draws = [each.random() for each in (*self.generators, self.np_random)]
            return {"heat": np.zeros(4) if seeded else np.array(draws), "action_mask": np.array([0, 1, 1])}

        def start(self):
            self.hour = 0
            return (self.look(), {}) if info else self.look()

        reset = (lambda self, seed=None, options=None: self.start()) if seeded else start

        def step(self, action):
            self.hour += 1
            late = self.hour == 3
            ending = (late, {"TimeLimit.truncated": late}) if results == 4 else (False, late, {})
            return self.look(), action, *ending

    return Kiln


def third_outcome(environment):
    with start(environment.make(1, strict=True)) as batch:
        assert batch.observe().action_mask.legal.tolist() == [[[False, True, True]]]
        step_result = [batch.step(choose(2)) for _ in range(3)][-1]
    return step_result.rewards.item(), step_result.terminated.item(), step_result.truncated.item()


@pytest.mark.parametrize("wrapper", [lambda env: env, gymnasium.wrappers.OrderEnforcing])
def test_every_mix_of_old_signatures_runs_with_a_note_on_each(wrapper):
    for seeded, info, results in itertools.product((False, True), (False, True), (4, 5)):
        environment = wrap(lambda kind=kiln(seeded=seeded, info=info, results=results): wrapper(kind()))  # noqa: B008
        noted = [trait in "".join(environment.notes) for trait in ("takes no seed", "no info", "four values")]
        assert noted == [not seeded, not info, results == 4]
        assert third_outcome(environment) == (2, False, True)


@pytest.mark.parametrize(("library", "trait"), [("gym", "built on the gym package"), ("gymnasium", "spaces are gym's")])
def test_old_classes_and_spaces_run_and_a_seed_decides_the_episode(gym, library, trait):
    environment = wrap(kiln(import_module(library), gym.spaces))
    assert trait in environment.notes[0]
    assert third_outcome(environment) == (2, False, True)
    assert playthrough(environment.make(2), 7) == playthrough(environment.make(2, strict=True), 7)
    first, second = start(environment.make(2)).observe().observation.features
    assert (first != second).all()


def test_a_class_with_nothing_but_old_spaces_is_told_what_it_lacks(gym):
    class Bare(gymnasium.Env):
        action_space = observation_space = gym.spaces.Discrete(2)

    with pytest.raises(InputError, match=r"Bare defines no reset\(\) method"):
        wrap(Bare)


def test_an_old_seed_method_gets_the_episode_s_seed(gym):
    class Seeded(kiln(gym, gym.spaces)):
        seeds: ClassVar = []

        def seed(self, seed=None):
            self.seeds.append(seed)

    start(wrap(Seeded).make(2, strict=True), [7, 8])
    assert Seeded.seeds[-2:] == [7, 8]


def test_a_user_s_own_translation_is_left_alone():
    class Ported(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(), {}

    environment = wrap(lambda: Ported(kiln(results=5)()))
    assert (third_outcome(environment), environment.notes) == ((2, False, True), ())


def test_a_first_reset_that_fails_for_another_reason_is_not_taken_for_the_old_api():
    class Cold(kiln(seeded=True, info=True, results=5)):
        warm = False

        def reset(self, seed=None, options=None):
            if not self.warm:
                self.warm = True
                raise TypeError("the kiln is cold")
            return self.start()

    with pytest.raises(EnvironmentFault, match="the kiln is cold"):
        wrap(Cold)


def test_a_registered_constructor_s_type_error_is_reported_whatever_it_says(monkeypatch):
    attempts = []

    def build():
        attempts.append(1)
        raise TypeError("Gym is incompatible with Gymnasium")

    monkeypatch.setitem(gymnasium.registry, "Kiln-v2", gymnasium.envs.registration.EnvSpec("Kiln-v2", build))
    with pytest.raises(InputError, match="construction raised TypeError"):
        wrap("Kiln")
    assert len(attempts) == 1


@pytest.mark.parametrize("library", ["gym", "gymnasium"])
@pytest.mark.parametrize("entry_point", ["class", "function"])
def test_an_old_class_is_found_in_either_registry_with_its_time_limit(gym, library, entry_point, monkeypatch):
    library = import_module(library)
    kind = kiln(gym, gym.spaces)
    creator = kind if entry_point == "class" else lambda: kind()
    spec = library.envs.registration.EnvSpec("Kiln-v2", creator, max_episode_steps=1)
    monkeypatch.setitem(library.envs.registry, "Kiln-v2", spec)
    assert start(wrap("Kiln-v2").make(1)).step(choose(1)).truncated[0]


def test_gym_s_own_tasks_run(gym):
    environment = wrap(lambda: gym.make("CartPole-v1"))
    assert playthrough(environment.make(2), 30) == playthrough(wrap("CartPole-v1").make(2), 30)


def test_an_old_parallel_game_runs_with_a_note():
    class Dated(Race):
        def reset(self):
            return super().reset()[0]

        def step(self, actions):
            seen, rewards, fell, late, _ = super().step(actions)
            return seen, rewards, {agent: fell[agent] or late[agent] for agent in fell}, {}

    environment = wrap(Dated)
    assert "takes no seed; reset() returns no info; step() returns four values" in environment.notes[-1]
    batch = start(environment.make(1))
    assert [batch.step(choose(1)).terminated[0] for _ in range(5)] == [False] * 4 + [True]


@pytest.mark.parametrize("name", ["tictactoe_v1", "classic/tictactoe_v99", "Taxi-v1", "Taxi-v99"])
def test_another_version_of_an_id_names_the_installed_one(name):
    with pytest.raises(InputError, match=rf"set env.id={name.rpartition('v')[0]}v\d+$") as refusal:
        wrap(name)
    assert wrap(str(refusal.value).rpartition("=")[2]).codec.masked


def test_a_reset_that_gives_its_info_on_request_is_asked_for_it():
    class Asked(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(3)

        def reset(self, *, seed=None, return_info=False, options=None):
            return (0, {"action_mask": [0, 1, 1]}) if return_info else 0

        def step(self, action):
            return 0, 0.0, True, {"action_mask": [0, 1, 1]}

    environment = wrap(Asked)
    assert "return_info=True" in environment.notes[0]
    assert start(environment.make(1)).observe().action_mask.legal.tolist() == [[[False, True, True]]]
