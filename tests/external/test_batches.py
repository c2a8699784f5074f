"""Episodes, chance, faults and hooks in this process."""

import random
import signal
import sys
import time

import gymnasium
import numpy as np
import pytest
import yaml

from pipeline.actions.constraints import PickRules
from pipeline.envs.contract import Unsupported
from pipeline.envs.external import GymEnvironment, PettingZooEnvironment, wrap
from pipeline.envs.loading import load_environment
from pipeline.errors import ContractViolation, EnvironmentFault, InputError
from pipeline.parsing import plain
from tests.external.toys import Careless, Counter, Still, choose, guess, playthrough, start
from tests.folders import ROOT

GYM = "pipeline.envs.external:GymEnvironment"


@pytest.mark.parametrize(("name", "kind"), [("gym", GymEnvironment), ("pettingzoo", PettingZooEnvironment)])
def test_the_yaml_holds_every_default(name, kind):
    section = yaml.safe_load((ROOT / f"conf/env/{name}.yaml").read_text())
    gym_only = ("objective", "minimise", "instances") if name == "pettingzoo" else ()
    defaults = {key: value for key, value in plain(kind.settings_type()).items() if key not in gym_only}
    assert section == {"class": f"pipeline.envs.external:{kind.__name__}", **defaults}


def test_taxi_plays_as_it_does_in_gymnasium():
    batch = start(wrap("Taxi").make(3), [5, 6, 7])
    plain, rng = gymnasium.make("Taxi"), np.random.default_rng(0)
    (observation, info), total, done = plain.reset(seed=6), 0, False
    while not done:
        timestep = batch.observe()
        assert timestep.observation.features[1, 0] == observation
        assert np.array_equal(timestep.action_mask.legal[1, 0], info["action_mask"])
        action = rng.choice(np.flatnonzero(info["action_mask"]))
        step_result = batch.step(choose(0, action, 1))
        observation, reward, terminated, truncated, info = plain.step(action)
        assert (step_result.rewards[1, 0], step_result.terminated[1], step_result.truncated[1]) == (
            reward,
            terminated,
            truncated,
        )
        total, done = total + reward, terminated or truncated
    assert batch.results(np.array([1])).scores.tolist() == [[total]]
    assert "background-color" in batch.draw(1)


@pytest.mark.parametrize(
    ("name", "kwargs"), [("Discrete", {"dim": 9}), ("MultiDiscrete", {"dims": [3, 4]}), ("MultiBinary", {"dims": 4})]
)
def test_sb3_contrib_s_environments_repeat_and_pay_for_the_observation(name, kwargs):
    environment = wrap(f"sb3_contrib.common.envs:InvalidActionEnv{name}", kwargs=kwargs | {"n_invalid_actions": 3})
    assert playthrough(environment.make(2), 5) == playthrough(environment.make(2, strict=True), 5)
    batch, codec = start(environment.make(1)), environment.codec
    timestep = batch.observe()
    assert (~timestep.action_mask.legal).sum() == 3
    assert batch.step(codec.picks(codec.observation(timestep.observation.features[0]))[None]).rewards[0, 0] == 1


def test_the_outermost_action_masker_wins():
    from sb3_contrib.common.wrappers import ActionMasker

    environment = wrap(lambda: gymnasium.wrappers.TimeLimit(ActionMasker(Counter(), lambda env: [1, 0, 0]), 9))
    assert start(environment.make(1)).observe().action_mask.legal.tolist() == [[[True, False, False]]]


def test_a_finished_row_shows_its_last_observation_and_sits_out():
    batch = start(wrap(Counter, max_episode_steps=2).make(1))
    batch.step(choose(1))
    last = batch.step(choose(2))
    assert (last.terminated[0], last.truncated[0]) == (False, True)
    assert not any(array.any() for _, array in batch.step(choose(1)).arrays())
    assert batch.observe().observation.features.tolist() == [[2]]
    assert not batch.observe().action_mask.legal.any()
    assert batch.results(np.array([0])).scores.tolist() == [[3]]


def test_an_end_at_the_step_limit_is_a_termination():
    batch = start(wrap(Counter, max_episode_steps=5).make(1))
    last = [batch.step(choose(1)) for _ in range(5)][-1]
    assert (last.terminated[0], last.truncated[0]) == (True, False)


def test_an_environment_s_reuse_of_its_arrays_does_not_reach_a_turn():
    env = Counter()
    observation, _ = env.reset(seed=0)
    timestep = wrap(Counter).codec.timestep(observation, env.action_masks())
    env.step(1)
    env.action_masks()
    assert (timestep.observation.features.tolist(), timestep.action_mask.legal.tolist()) == (
        [[0]],
        [[[False, True, True]]],
    )


def observations(batch, seeds, row, steps=3):
    start(batch, seeds)
    seen = [batch.observe().observation.features[row, 0]]
    for _ in range(steps):
        batch.step(choose(*[0] * batch.size))
        seen.append(batch.observe().observation.features[row, 0])
    return seen


@pytest.mark.parametrize("after", [0, 2])
@pytest.mark.parametrize("source", ["numpy", "random", "space"])
def test_a_seed_decides_an_episode_whatever_the_other_rows_draw(source, after):
    environment = wrap(Careless, kwargs={"source": source, "after": after})
    alone = observations(environment.make(1, strict=True), [0], 0)
    assert observations(environment.make(3), [8, 0, 9], 1) == alone
    assert observations(environment.make(1), [1], 0) != alone
    assert observations(environment.make_unseeded(1), [0], 0) != observations(environment.make_unseeded(1), [0], 0)


def test_rows_are_kept_apart_from_a_late_first_draw_on():
    environment = wrap(Careless, kwargs={"after": 70})
    batch = environment.make(2)
    observations(batch, [0, 1], 0, steps=70)
    assert observations(batch, [3, 4], 1, 72) == observations(environment.make(1, strict=True), [4], 0, 72)


@pytest.mark.parametrize("source", ["numpy", "random"])
def test_the_caller_s_generators_are_left_alone(source):
    before = random.getstate(), np.random.get_state()
    playthrough(wrap(Careless, kwargs={"source": source}).make(2), 6)
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("raise", EnvironmentFault, r" raised ZeroDivisionError: .*toys.py, line \d+"),
        ("hang", EnvironmentFault, " hung: .* within 0.3 s"),
        ("nan", ContractViolation, ": observation field 'clock.count' holds NaN"),
        ("reward", ContractViolation, ": the reward holds infinity"),
    ],
)
def test_a_fault_names_the_environment_the_call_and_the_step(fault, kind, message, strict):
    batch = start(wrap(Counter, kwargs={"fault": fault}, timeout=0.3).make(3, strict=strict))
    batch.step(choose(1, 1, 1))
    with pytest.raises(kind, match=rf"^Counter: step\(\) at step 2 of seed 1{message}"):
        batch.step(choose(2, 2, 2))
    assert start(batch).step(choose(1, 1, 1)).rewards.sum() == 3


def test_the_timeout_holds_for_each_call_and_not_for_the_batch():
    batch = start(wrap(Counter, kwargs={"delay": 0.03}, timeout=0.3).make(20, strict=True))
    assert batch.step(choose(*[1] * 20)).rewards.sum() == 20


@pytest.mark.parametrize("after", [0, 70])
@pytest.mark.parametrize("source", ["numpy", "random", "space"])
def test_a_rollouts_scope_changes_no_episode_and_leaves_the_callers_generators_alone(source, after):
    environment = wrap(Careless, kwargs={"source": source, "after": after})
    before = random.getstate(), np.random.get_state()
    with (batch := environment.make(2)).rollout_scope():
        observations(batch, [0, 1], 0, steps=70)
        scoped = observations(batch, [3, 4], 1, 72)
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)
    assert scoped == observations(environment.make(1, strict=True), [4], 0, 72)


def test_in_a_rollouts_scope_a_hang_is_caught_and_the_callers_own_time_is_none():
    handler = signal.getsignal(signal.SIGALRM)
    batch = start(wrap(Counter, kwargs={"fault": "hang"}, timeout=0.2).make(1, strict=True), [1])
    with batch.rollout_scope():
        batch.step(choose(1))
        time.sleep(0.5)
        with pytest.raises(EnvironmentFault, match="step 2 of seed 1 hung"):
            batch.step(choose(2))
    assert signal.getsignal(signal.SIGALRM) == handler


def test_another_alarm_survives():
    handler = signal.signal(signal.SIGALRM, signal.SIG_IGN)
    timer = signal.setitimer(signal.ITIMER_REAL, 500)
    try:
        start(wrap(Still).make(1))
        assert signal.getsignal(signal.SIGALRM) == signal.SIG_IGN
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 400
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def test_an_info_key_reports_a_rejected_action():
    batch = start(wrap(Counter, kwargs={"fault": "refuse"}).make(2))
    assert [batch.step(choose(1, 1)).rejected.tolist() for _ in range(2)] == [[False, False], [False, True]]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({}, "env.id=ID or env.factory"),
        ({"id": "Taxi", "factory": "a:b"}, "not both"),
        ({"id": "Nowhere-v0"}, "Nowhere-v0: construction raised NameNotFound"),
        ({"factory": "no_such_module:make"}, "cannot import no_such_module:make"),
        ({"factory": "tests.external.toys:Still", "kwargs": {"size": 1}}, "toys:Still: construction raised TypeError"),
        ({"factory": "builtins:dict"}, "builtins:dict: expected one gymnasium.Env"),
        ({"factory": "tests.external.toys:Race"}, "use experiment=pettingzoo"),
        ({"id": "Taxi", "workers": -1}, "workers must be"),
    ],
)
def test_what_cannot_be_built_is_bad_input(section, message):
    with pytest.raises(InputError, match=message):
        load_environment({"class": GYM, **section})


def test_a_hang_in_construction_is_named():
    def sleeper():
        time.sleep(60)

    with pytest.raises(EnvironmentFault, match="sleeper: construction hung"):
        wrap(sleeper, timeout=0.1)


def test_rows_cannot_share_one_object():
    env = Still()
    with pytest.raises(InputError, match="the same object twice"):
        wrap(lambda: env).make(2)


def test_an_object_that_cannot_be_copied_needs_a_factory():
    with pytest.raises(InputError, match="Pass a function that builds it"):
        wrap(Counter())


def test_sources_follow_the_user_s_imports(tmp_path, monkeypatch):
    files = {
        "my_game/__init__.py": "",
        "my_game/env.py": "import gymnasium\nfrom . import rules\n"
        "def make():\n    return gymnasium.make('Taxi')\n"
        "def later():\n    import my_tables, json, absent\n",
        "my_game/rules.py": "import numpy, pipeline.errors",
        "my_tables.py": "",
        "my_unused.py": "",
    }
    (tmp_path / "my_game").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert wrap("my_game.env:make").sources() == sorted(tmp_path / name for name in list(files)[:-1])
    assert "my_tables" not in sys.modules


def test_an_expert_s_chance_repeats_and_leaves_the_episode_s_alone():
    environment, row = wrap(Careless, expert=guess), np.array([0])
    rules, batch, advice = PickRules.of(environment.spec.actions), environment.make(1), []
    assert environment.experts == ("user",)
    for seed in [*range(12), *range(12)]:
        advice.append(start(batch, [seed]).expert("user", row, rules)[0, 0, 1])
    assert advice[:12] == advice[12:]
    assert set(advice) == {0, 1}
    batch.step(choose(0))
    assert batch.observe().observation.features[0, 0] == observations(environment.make(1), [11], 0)[1]


def test_an_expert_s_action_must_lie_in_the_space():
    environment = wrap(Still, expert=lambda observation, mask: 3)
    with pytest.raises(EnvironmentFault, match=r"the expert at step 0 .* 3 is not in \[0, 2\]"):
        start(environment.make(1)).expert("user", np.array([0]), PickRules.of(environment.spec.actions))


def test_a_snapshot_carries_chance_frames_and_the_time_limit_to_another_row():
    environment = wrap(lambda: gymnasium.wrappers.TimeLimit(Careless(), 3), frame_stack=3)
    batch = environment.make(2, strict=True)
    batch.reset(np.array([0]), np.array([4]))
    batch.step(choose(0, 0))
    batch.restore(1, batch.snapshot(0))
    for ends in (False, True):
        assert batch.step(choose(0, 0)).truncated.tolist() == [ends, ends]
        assert np.array_equal(*batch.observe().observation.features)


def test_a_wrapper_with_unknown_state_rules_snapshots_out():
    batch = start(wrap(lambda: gymnasium.wrappers.NormalizeReward(Careless())).make(1))
    with pytest.raises(Unsupported, match="NormalizeReward"):
        batch.snapshot(0)


def test_hooks_take_and_give_raw_actions():
    class Hooked(Still):
        metadata = {"render_modes": ["ansi"]}  # noqa: RUF012

        def accepts_action(self, action):
            return action != 6

        def action_to_name(self, action):
            return "low" if action < 7 else "high"

        def action_from_name(self, name):
            return {"low": 5, "high": 7}[name]

        def broken_invariants(self):
            return ["a coin is missing"]

        def render(self):
            return "<script>\x1b]8;;javascript:x\x1b\\link"

    batch = start(wrap(Hooked(actions=gymnasium.spaces.Discrete(3, start=5))).make(1))
    assert [batch.accepts(0, 0, atype) for atype in range(3)] == [True, False, True]
    assert [batch.round_trip(0, atype) for atype in range(3)] == [0, 0, 2]
    assert batch.violations(0) == ["a coin is missing"]
    assert "&lt;script&gt;" in batch.draw(0)
    assert "href" not in batch.draw(0)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("accepts", (0, 0)), ("round_trip", (0,)), ("violations", ()), ("snapshot", ()), ("place", (0, 0)), ("draw", ())],
)
def test_a_missing_hook_is_unsupported(method, arguments):
    with pytest.raises(Unsupported):
        getattr(start(wrap(Still).make(1)), method)(0, *arguments)
