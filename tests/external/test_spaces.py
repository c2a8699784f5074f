"""Observations, actions and masks in every supported form."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from pipeline.actions.observations import Field
from pipeline.envs.external import Codec, wrap
from pipeline.errors import ContractViolation, IllegalActionError, InputError
from tests.external.toys import Counter, Still, choose, start

NESTED = spaces.Dict(
    {
        "board": spaces.Box(0, 1, (3, 4, 2), np.int8),
        "hand": spaces.Tuple((spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 5], start=[1, 10]))),
        "more": spaces.Dict({"flags": spaces.MultiBinary(2), "speed": spaces.Box(-np.inf, np.inf, ())}),
    },
    seed=0,
)


def showing(space, observation=None, **settings):
    observation = space.sample() if observation is None else observation
    return wrap(lambda: Still(space, observation), **settings)


def first_turn(environment, strict=True):
    return start(environment.make(1, strict=strict)).observe()


@pytest.mark.parametrize(
    ("space", "field", "dtype"),
    [
        (spaces.Box(-4, 2, (3,)), Field("observation", (3,), scale=0.25), np.float32),
        (spaces.Box(-np.inf, np.inf, (3,)), Field("observation", (3,), normalise=True), np.float32),
        (spaces.Box(100, 101, (3,)), Field("observation", (3,), normalise=True), np.float32),
        (spaces.Box(0, np.array([1, 500], np.float32)), Field("observation", (2,), normalise=True), np.float32),
        (spaces.Box(0, 255, (8, 9, 3), np.uint8), Field("observation", (3, 8, 9), "grid", scale=1 / 255), np.uint8),
        (spaces.Box(0, 1, (3, 8, 9), np.int8), Field("observation", (3, 8, 9), "grid"), np.uint8),
        (spaces.Box(0, 1, (8, 8, 111), bool), Field("observation", (111, 8, 8), "grid"), np.uint8),
        (spaces.Box(-1, 1, (4, 5), np.int8), Field("observation", (1, 4, 5), "grid"), np.float32),
        (spaces.Discrete(256, start=5), Field("observation", (1,), "category", (256,)), np.uint8),
        (spaces.Discrete(257), Field("observation", (1,), "category", (257,)), np.float32),
        (spaces.MultiBinary(4), Field("observation", (4,)), np.uint8),
    ],
)
def test_a_space_becomes_a_field(space, field, dtype):
    environment = showing(space)
    assert environment.spec.observations.fields == (field,)
    assert first_turn(environment).observation.features.dtype == dtype


@pytest.mark.parametrize("strict", [False, True])
def test_nested_observations_are_flattened_by_name(strict):
    raw = NESTED.sample() | {"hand": (-1, np.array([2, 13]))}
    environment = showing(NESTED, raw)
    features = first_turn(environment, strict).observation.features
    parts = environment.spec.observations.split(features)
    assert list(parts) == ["board", "hand.0", "hand.1", "more.flags", "more.speed"]
    assert np.array_equal(parts["board"][0], raw["board"].transpose(2, 0, 1))
    assert (parts["hand.0"].tolist(), parts["hand.1"].tolist()) == ([[0]], [[1, 3]])
    np.testing.assert_equal(environment.codec.observation(features[0]), raw)


def test_a_stored_codec_gives_the_batch_s_turn():
    raw = NESTED.sample()
    environment = wrap(lambda: Still(NESTED, raw, info={"action_mask": [0, 1, 1]}))
    codec = Codec.from_json(json.loads(json.dumps(environment.codec.to_json())))
    np.testing.assert_equal(dict(codec.timestep(raw, [0, 1, 1]).arrays()), dict(first_turn(environment).arrays()))
    with pytest.raises(InputError, match="a mask is required"):
        codec.timestep(raw, None)
    with pytest.raises(InputError, match=r"'hand.0' is outside its space: 2 is not in \[-1, 1\]"):
        codec.timestep(raw | {"hand": (2, raw["hand"][1])}, [0, 1, 1])
    with pytest.raises(InputError, match="format 99"):
        Codec.from_json(codec.to_json() | {"format_version": 99})


def test_a_codec_needs_neither_library():
    program = "from pipeline.envs.external import Codec; import sys; sys.exit('gymnasium' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_frames_stack_oldest_first_and_end_with_the_episode():
    environment = wrap(Counter, frame_stack=3)
    batch, codec = start(environment.make(2)), environment.codec
    for _ in range(2):
        batch.step(choose(1, 1))
    batch.reset(np.array([1]), np.array([0]))
    assert batch.observe().observation.features.tolist() == [[0, 1, 2], [0, 0, 0]]
    frames = codec.frames()
    timesteps = [codec.timestep({"clock": {"count": [count]}}, [1, 1, 1], frames=frames) for count in (3, 4)]
    assert timesteps[-1].observation.features.tolist() == [[3, 3, 4]]
    with pytest.raises(InputError, match="frames"):
        codec.timestep({"clock": {"count": [0]}}, [1, 1, 1])


def test_stacked_frames_stay_with_their_field():
    environment = showing(spaces.Tuple((spaces.Discrete(9), spaces.Box(0, 9, (2,)))), frame_stack=2)
    codec, frames = environment.codec, environment.codec.frames()
    codec.timestep((1, [2, 3]), None, frames=frames)
    features = codec.timestep((4, [5, 6]), None, frames=frames).observation.features
    assert features.tolist() == [[1, 4, 2, 3, 5, 6]]
    assert environment.spec.observations.fields[0].categories == (9, 9)
    np.testing.assert_equal(codec.observation(features[0]), (4, [5, 6]))


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Still(spaces.Dict({"note": spaces.Text(5)})), "Still: observation field 'note' is a Text space"),
        (Still(spaces.Sequence(spaces.Discrete(2))), "is a Sequence space"),
        (Still(actions=spaces.Box(0, 1)), "the action space is a Box"),
        (Still(actions=spaces.Discrete(10**12)), "the limit is 1,000,000"),
    ],
)
def test_other_spaces_are_refused_by_name(env, message):
    with pytest.raises(InputError, match=message):
        wrap(env)


@pytest.mark.parametrize(
    ("space", "types", "action", "names"),
    [
        (spaces.Discrete(3, start=-1), [0], -1, ("-1", "0", "1")),
        (spaces.MultiBinary(2), [1, 2], [1, 0], ("dim0:0", "dim0:1", "dim1:0", "dim1:1")),
        (spaces.MultiDiscrete([[1], [2]], start=[[5], [-3]]), [0, 2], [[5], [-2]], ("dim0:5", "dim1:-3", "dim1:-2")),
    ],
)
def test_picks_become_actions_of_the_space(space, types, action, names):
    log, picks = [], [[0, atype] for atype in types]
    environment = wrap(lambda: Still(actions=space, log=log))
    start(environment.make(1, strict=True)).step(np.array([[*picks, [-1, -1]]]))
    assert space.contains(log[-1])
    assert np.array_equal(log[-1], action)
    assert environment.codec.picks(action).tolist() == picks
    assert environment.spec.actions.layout.names == names
    assert environment.spec.actions.per_segment == (len(types) > 1)


@pytest.mark.parametrize("pick", [(-1, -1), (0, 3), (1, 0)])
def test_a_pick_outside_the_space_never_reaches_the_environment(pick):
    with pytest.raises(IllegalActionError, match="outside the action space"):
        start(wrap(Still).make(1)).step(np.array([[pick]]))


def test_action_names_come_from_the_settings_or_the_environment():
    env = Still()
    env.action_names = {1: "b", 0: "a", 2: "c"}
    assert wrap(gymnasium.Wrapper(env)).spec.actions.layout.names == ("a", "b", "c")
    layout = wrap(env, action_names=["x", "y", "z"], layout_version=2, exclusive=True).spec.actions.layout
    assert (layout.names, layout.version, layout.exclusive) == (("x", "y", "z"), 2, True)
    with pytest.raises(InputError, match="2 names for 3 actions"):
        wrap(env, action_names=["x", "y"])


def by_method(mask, info=None, actions=None):
    inner = Still(actions=actions, info=info)
    inner.action_masks = lambda: mask
    return gymnasium.wrappers.TimeLimit(inner, 9)


def by_info(mask, actions=None):
    return Still(actions=actions, info={"action_mask": mask})


def by_observation(mask, actions=None):
    space = spaces.Dict({"seen": spaces.Discrete(2), "action_mask": spaces.MultiBinary(3)})
    return Still(space, {"seen": 1, "action_mask": mask}, actions)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("source", [by_method, by_info, by_observation])
@pytest.mark.parametrize("mask", [[True, False, True], np.array([1, 0, 1], np.int8), (1.0, 0.0, 1.0), ([1], [0, 1])])
def test_a_mask_is_found_in_any_place_and_form(source, mask, strict):
    actions = spaces.MultiDiscrete([1, 2]) if len(mask) == 2 else None
    environment = wrap(lambda: source(mask, actions=actions))
    assert first_turn(environment, strict).action_mask.legal.tolist() == [[[True, False, True]]]
    assert (environment.spec.observations.size, environment.notes) == (1, ())


def test_without_a_mask_everything_is_legal_and_a_note_says_so():
    environment = wrap(Still)
    assert first_turn(environment).action_mask.legal.all()
    assert "no mask" in environment.notes[0]


def test_an_empty_mask_is_not_repaired():
    assert not first_turn(wrap(by_info([0, 0, 0]))).action_mask.legal.any()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (by_info([1, 0]), r"wrong shape: expected \(3,\), got \(2,\)"),
        (by_info([1, 0.5, 0]), "not binary: it holds 0.5"),
        (by_info(([1, 1], [1]), spaces.MultiDiscrete([1, 2])), "mask of dimension 0 has the wrong shape"),
        (by_method([1, 1, 0], {"action_mask": [1, 0, 0]}), r"sources disagree: .* at indices \[1\]"),
        (by_method(None), "gave no mask"),
        (Still(spaces.Box(0, 1, (2,)), np.array([0, 1.5])), r"outside its space: 1.5 is not in \[0.0, 1.0\]"),
        (Still(spaces.Box(0, 1, (2,)), np.zeros(1)), "wrong shape"),
        (Still(spaces.Discrete(2), 0.5), "whole numbers"),
        (Still(spaces.MultiBinary(1), [2]), "outside its space"),
        (Still(spaces.Dict({"a": spaces.Discrete(1)}), {"a": 0, "b": 0}), "expected the keys"),
    ],
)
def test_a_strict_batch_verifies_the_contract(env, message):
    with pytest.raises(ContractViolation, match=f"Still: .* at step 0 of seed 0: .*{message}"):
        first_turn(wrap(env))


def test_a_mask_that_reset_leaves_out_is_a_violation():
    class Late(Still):
        def reset(self, *, seed=None, options=None):
            return 0, {}

    batch = start(wrap(Late(info={"action_mask": [1, 0, 0]})).make(1, strict=True))
    with pytest.raises(ContractViolation, match="held none after reset"):
        batch.step(choose(0))
