"""Masks that are kept elsewhere, in another form, or twice."""

import json
import re

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hydra.core.override_parser.overrides_parser import OverridesParser

from pipeline.envs.external import Codec, wrap
from pipeline.errors import ContractViolation, EnvironmentFault, InputError
from tests.external.toys import Counter, Race, Still, choose, start

MASK = np.array([True, False, True])


def legal(environment, strict=True):
    return start(environment.make(1, strict=strict)).observe().action_mask.legal[0, 0].astype(int).tolist()


def having(actions=None, **attributes):
    env = Still(actions=actions)
    vars(env).update(attributes)
    return gymnasium.wrappers.TimeLimit(env, 9)


def masked(actions, mask):
    return having(actions, action_masks=lambda: mask)


def showing(**parts):
    """Each part is a (space, value) of the observation, beside one feature."""
    parts["seen"] = spaces.Discrete(2), 1
    return Still(
        spaces.Dict({key: part[0] for key, part in parts.items()}), {key: part[1] for key, part in parts.items()}
    )


def printed_settings(env):
    """The first overrides that the refusal prints, as Hydra reads them."""
    with pytest.raises(InputError, match="looks like") as refusal:
        wrap(env)
    typed = re.search(r"set (env\.mask=\S+(?: env\.\S+)?)", str(refusal.value))[1].split()
    return {
        each.key_or_group.removeprefix("env."): each.value() for each in OverridesParser.create().parse_overrides(typed)
    }


@pytest.mark.parametrize(
    ("env", "setting"),
    [
        (having(valid_action_mask=lambda: MASK), "valid_action_mask"),
        (having(getActionMasks=lambda: MASK.tolist()), "getActionMasks"),
        (having(_avail=MASK.astype(np.float32)), "_avail"),
        (having(legal_moves=lambda: [0, 2]), "legal_moves"),
        (having(illegal_actions=~MASK), "illegal_actions"),
        (having(logit_mask=np.where(MASK, 0, -np.inf)), "logit_mask"),
        (Still(info={"action_masks": MASK}), "info.action_masks"),
        (Still(info={"rules": {"next.Legal": MASK}}), "info.rules.next.Legal"),
        (showing(MASK=(spaces.MultiBinary(3), MASK)), "obs.MASK"),
        (showing(aid=(spaces.Dict(mask=spaces.MultiBinary(3)), {"mask": MASK})), "obs.aid.mask"),
    ],
)
def test_a_mask_elsewhere_stops_the_run_and_the_printed_override_finds_it(env, setting):
    settings = printed_settings(env)
    environment = wrap(env, **settings)
    assert settings["mask"] == setting
    assert legal(environment) == legal(environment, strict=False) == [1, 0, 1]
    assert (environment.spec.observations.size, environment.codec.masked, environment.notes) == (1, True, ())


def test_a_stored_codec_leaves_a_named_mask_out_of_the_features():
    env = Still(spaces.Tuple((spaces.MultiBinary(3), spaces.Discrete(5))), (MASK, 4))
    codec = Codec.from_json(json.loads(json.dumps(wrap(env, mask="obs.0").codec.to_json())))
    assert codec.timestep((MASK, 4), MASK).observation.features.tolist() == [[4]]


def test_a_codec_stores_only_the_keys_that_it_uses():
    assert list(wrap(Counter).codec.to_json()["actions"]) == ["sizes", "starts", "shape", "dtype", "kind"]


def test_no_mask_can_be_declared():
    environment = wrap(showing(mask=(spaces.MultiBinary(3), MASK)), mask="none")
    assert (legal(environment), environment.codec.masked, environment.spec.observations.size) == ([1, 1, 1], False, 4)
    assert "no mask by env.mask=none" in environment.notes[0]


def test_a_name_or_a_size_alone_is_no_mask_and_what_acts_is_not_called():
    called = []
    env = having(mask_rate=0.5, fog_mask=np.ones(7), lamps=MASK, is_valid=lambda action: True, valid_prices=[1.5, 2, 3])
    env.unwrapped.save_mask = lambda: called.append(1)
    assert (wrap(env).codec.masked, called) == (False, [])


def test_a_misspelt_source_is_bad_input_and_gets_the_right_one():
    with pytest.raises(InputError, match=r"(?s)legal_mak, which does not exist.*set env.mask=legal_mask"):
        wrap(having(legal_mask=MASK), mask="legal_mak()")
    with pytest.raises(InputError, match=r'info\["absent"\], which does not exist'):
        wrap(Still, mask="info.absent")


def test_a_mask_that_only_step_gives_is_noticed():
    class Late(Still):
        def reset(self, *, seed=None, options=None):
            return 0, {}

    with pytest.raises(InputError, match=r"(?s)after step\(\), but not after reset.*env.mask=info.legal"):
        wrap(Late(info={"legal": MASK}))


@pytest.mark.parametrize("by_argument", [False, True])
def test_a_parallel_game_s_method_gives_each_agent_its_mask(by_argument):
    masks = {"a": [1, 0, 0, 0], "b": [0, 1, 0, 0], "c": [0, 0, 1, 0]}

    class Asked(Race):
        action_masks = (lambda self, agent: masks[agent]) if by_argument else (lambda self: masks)

        def _infos(self):
            return {}

    batch = start(wrap(Asked, **printed_settings(Asked)).make(1, strict=True))
    for seat, mask in enumerate(masks.values()):
        assert batch.observe().action_mask.legal[0, 0].tolist() == mask
        batch.step(choose(seat))


def test_an_info_that_is_a_step_old_is_named_and_the_waiver_goes_on():
    class Logging(Counter):
        def step(self, action):
            used = self.action_masks().copy()
            return *super().step(action)[:4], {"action_mask": used}

    with pytest.raises(ContractViolation, match=r'info\["action_mask"\] seems to be a step old') as caught:
        start(wrap(Logging).make(1, strict=True)).step(choose(1))
    assert caught.value.waiver == "env.mask=action_masks"
    assert start(wrap(Logging, mask="action_masks").make(1, strict=True)).step(choose(1)).rewards.sum() == 1


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_value_outside_its_box_is_located_and_can_be_waived(dtype):
    env = Still(spaces.Box(0, 9, (2, 2), dtype), np.array([[0, 0], [-3, 0]], dtype))
    with pytest.raises(ContractViolation, match=r"-3\S* is not in \[0\S*, 9\S*\], at index \(1, 0\)") as caught:
        legal(wrap(env))
    assert caught.value.waiver == "env.check_bounds=false"
    waived = wrap(env, check_bounds=False)
    assert start(waived.make(1, strict=True)).observe().observation.features.tolist() == [[0, 0, -3, 0]]
    assert "Waived by env.check_bounds=false" in waived.notes[-1]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("actions", "mask", "message"),
    [
        (spaces.MultiBinary(3), MASK, r"expected \(6,\), got \(3,\).*two entries.*may_set.*gymnasium"),
        (spaces.MultiDiscrete([4, 2]), np.ones((2, 4)), r"expected \(6,\), got \(2, 4\).*4 \+ 2 entries.*padded"),
        (spaces.MultiDiscrete([4, 2]), np.ones((4, 2)), r"got \(4, 2\).*combinations.*PickSpace"),
        (spaces.MultiDiscrete([3, 3]), np.ones((3, 2)), r"got \(3, 2\).*end to end"),
        (spaces.Discrete(5), [0, 1], r"got \(2,\).*env.mask_form=indices"),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3)), {"a": [1, 1]}, "no part 'b'"),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), ([1, 1, 1], [1, 1]), r"of '0' .* got \(3,\)"),
    ],
)
def test_a_misshapen_mask_gets_its_shape_and_the_layout_wanted(actions, mask, message, strict):
    with pytest.raises(ContractViolation, match=message):
        legal(wrap(masked(actions, mask)), strict)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("actions", "mask", "form", "expected"),
    [
        (spaces.MultiDiscrete([1, 2]), np.array([[True], [False, True]], object), "auto", [1, 0, 1]),
        (spaces.MultiDiscrete([1, 2, 1, 2]), np.array([[1, 0, 1], [1, 1, 0]]), "auto", [1, 0, 1, 1, 1, 0]),
        (spaces.MultiDiscrete([2, 3], start=[0, 5]), [{1}, [5, 7]], "indices", [0, 1, 1, 0, 1]),
        (spaces.MultiBinary(3), np.array([0, 1, 2], np.int8), "auto", [1, 0, 0, 1, 1, 1]),
        (spaces.MultiBinary(2), [0, 1], "gymnasium", [1, 0, 0, 1]),
        (spaces.MultiBinary(2), [0, 1], "may_set", [1, 0, 1, 1]),
        (spaces.Tuple([spaces.MultiBinary(1), spaces.Discrete(2)]), ([2], [0, 1]), "auto", [1, 1, 0, 1]),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]), (None, [0, 1]), "auto", [1, 1, 0, 1]),
    ],
)
def test_other_forms_of_a_mask_are_read_also_by_a_stored_codec(actions, mask, form, expected, strict):
    environment = wrap(masked(actions, mask), mask_form=form)
    assert legal(environment, strict) == expected
    assert Codec.from_json(environment.codec.to_json()).timestep(0, mask).action_mask.legal[0, 0].tolist() == expected


def test_gymnasium_s_form_is_recognised_by_a_two_that_comes_late():
    class Thawing(Still):
        def action_masks(self):
            return np.array([1, 2 if len(self.log) > 5 else 0], np.int8)

    assert legal(wrap(lambda: Thawing(actions=spaces.MultiBinary(2)))) == [0, 1, 1, 0]


def test_a_step_that_refuses_legal_parts_points_to_a_pick_space():
    class Distinct(Still):
        def action_masks(self):
            return [1, 1, 1, 0]

        def step(self, action):
            raise ValueError("they must differ")

    environment = wrap(lambda: Distinct(actions=spaces.MultiDiscrete([2, 2])))
    for second, hinted in ((2, True), (3, False)):
        with pytest.raises(EnvironmentFault, match="must differ") as caught:
            start(environment.make(1)).step(np.array([[(0, 0), (0, second)]]))
        assert ("PickSpace" in str(caught.value)) == hinted


def test_an_unnamed_part_with_a_bit_for_each_action_is_pointed_out():
    parts = spaces.Tuple((spaces.Box(0, 1, (3,)), spaces.MultiBinary(3)))
    env = Still(parts, (np.zeros(3), np.array([0, 1, 1])), spaces.Discrete(3))
    assert wrap(env).notes[1].endswith("set env.mask=obs.1.")
    assert wrap(env, mask="obs.1").notes == ()
