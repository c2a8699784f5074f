"""A user's conflicts: their forms, their faults, and what they cost."""

import tracemalloc

import numpy as np
import pytest
import torch
from scipy import sparse

from pipeline.actions.constraints import ActionMask, PickRules, first_illegal, random_picks
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import pack
from pipeline.checks.baseline import digest_limits
from pipeline.deploy.onnx import model_inputs
from pipeline.envs.external import conflicts as reading
from pipeline.envs.external.pick_actions import PickActions
from pipeline.errors import InputError
from tests.policy.scenes import make_decoder

ACTIONS = PickActions(("a", "b"), ("x", "y"), None, 0, 4, False, ("legal", "features", "conflicts"))
SPEC = ACTIONS.spec(None, 1, False)
FORMS = {
    "lists": lambda matrix: matrix.astype(int).tolist(),
    "floats": lambda matrix: matrix.astype(float),
    "bytes": lambda matrix: matrix.astype(np.int8),
    "columns": np.asfortranarray,
    "strided": lambda matrix: matrix.repeat(2, 1)[:, ::2],
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "dok": sparse.dok_array,
    "lil": sparse.lil_matrix,
    "summed": lambda matrix: sparse.coo_array(matrix.astype(int)) * 2,
    "dict": lambda matrix: {point: np.flatnonzero(row) for point, row in enumerate(matrix) if row.any()},
    "sets": lambda matrix: {point: set(np.flatnonzero(row).tolist()) for point, row in enumerate(matrix)},
    "repeats": lambda matrix: {point: np.flatnonzero(row).tolist()[::-1] * 2 for point, row in enumerate(matrix)},
}


def read(conflicts, count):
    return ACTIONS.read({"legal": np.ones(count), "features": np.zeros((count, 2)), "conflicts": conflicts})


def chain_of(count):
    return sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(count, count))


def hub_of(count):
    """Point 0 closes every other."""
    return {0: range(1, count)}


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("count", "share"), [(1, 0.0), (2, 0.5), (13, 0.0), (13, 0.2), (13, 1.0)])
def test_every_form_gives_the_same_conflicts(form, count, share):
    matrix = np.random.default_rng(0).random((count, count)) < share
    action_mask, features = read(FORMS[form](matrix), count)
    listed = [[point for point in closed if point >= 0] for closed in action_mask.conflicts[0].tolist()]
    assert listed == [np.flatnonzero(row).tolist() for row in matrix]
    assert np.array_equal(ACTIONS.write(action_mask, features)["conflicts"][0], matrix)


def test_a_stored_zero_is_no_conflict():
    matrix = sparse.coo_array(([0, 1], ([0, 1], [1, 2])), shape=(3, 3))
    assert read(matrix, 3)[0].conflict_pairs(0).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("conflicts", "message"),
    [
        ([(0, 1), (1, 2)], r"expected \(3, 3\), got \(2, 2\).*scipy.sparse.*dict"),
        ([[1], [0, 2], []], "ragged.*scipy.sparse.*dict"),
        ({(0, 1)}, "must hold numbers.*scipy.sparse.*dict"),
        (2 * np.eye(3), "not binary"),
        (np.full((3, 3), np.nan), "not binary"),
        (sparse.eye_array(4), r"expected \(3, 3\), got \(4, 4\)"),
        (sparse.eye_array(3) * np.nan, "NaN"),
        ({0: [3]}, "names the point 3"),
        ({-1: [0]}, "names the point -1"),
        ({0: 1}, "a list of points"),
        ({0: [False, True, False]}, "integer indices"),
        ({0: [0.5]}, "integer indices"),
        ({"0": [1]}, "must hold numbers"),
    ],
)
def test_conflicts_that_make_no_sense_are_refused(conflicts, message):
    with pytest.raises(InputError, match=message):
        read(conflicts, 3)


@pytest.mark.parametrize("make", [chain_of, hub_of])
def test_sparse_conflicts_take_memory_in_proportion_to_their_number(make):
    count, rules = 5_000, PickRules.of(SPEC)
    conflicts = make(count)

    def play():
        ACTIONS.blank()
        action_mask, _ = read(conflicts, count)
        assert first_illegal(
            action_mask, rules, random_picks(action_mask, rules, np.random.default_rng(0))
        ).tolist() == [-1]
        assert first_illegal(action_mask, rules, pack([[(0, 0), (1, 0)]])).tolist() == [1]

    assert peak_bytes(play) < 400 * count


def test_a_dense_matrix_is_not_copied():
    matrix = chain_of(2_000).toarray() > 0
    assert peak_bytes(lambda: read(matrix, 2_000)) < matrix.nbytes / 4


def test_a_pick_that_closes_many_points_is_not_compared_with_each_point():
    count = 1_000
    action_mask, _ = read(np.ones((count, count), bool), count)
    audit = lambda: first_illegal(action_mask, PickRules.of(SPEC), pack([[(0, 0), (1, 0)]]))  # noqa: E731
    assert audit().tolist() == [1]
    assert peak_bytes(audit) < 100 * count


@pytest.mark.parametrize("limit", [None, 7])
def test_the_decoder_heeds_conflicts_among_the_points_that_it_keeps(limit):
    rng, count = np.random.default_rng(0), 20
    matrix = rng.random((count, count)) < 0.3
    action_mask, _ = ACTIONS.read(
        {"legal": rng.random(count) < 0.6, "features": np.zeros((count, 2)), "conflicts": matrix}
    )
    many = action_mask.take(np.zeros(3_000, int)).map(torch.from_numpy)
    seen = Observation(torch.zeros(3_000, 4), torch.zeros(3_000, count, 2))
    decision = make_decoder(actions=SPEC, candidate_topP=limit).decide(seen, many, torch.Generator().manual_seed(0))
    kept = np.flatnonzero(action_mask.legal[0].any(1))[:limit].tolist()
    openings = {(first, second) for first, second in decision.picks[:, :2, 0].tolist() if second >= 0}
    assert openings == {(one, other) for one in kept for other in kept if one != other and not matrix[one, other]}


def test_long_lists_that_are_held_apart_mean_the_same_to_every_reader(monkeypatch):
    count, matrices = 60, np.random.default_rng(0).random((3, 60, 60)) < 0.02
    matrices[0, :2] = matrices[2, 1] = True
    seen = Observation(np.zeros((300, 4), np.float32), np.zeros((300, count, 2), np.float32))

    def readings(apart):
        three = ActionMask.concat([read(matrix, count)[0] for matrix in matrices])
        assert (three.more_conflicts is not None) == apart
        action_mask = three.take(np.arange(300) % 3)
        decoder, generator = make_decoder(actions=SPEC, candidate_topP=20), torch.Generator().manual_seed(0)
        exported = model_inputs(TimeStep(seen, three, None))["conflicts"]
        return (
            decoder.decide(seen.map(torch.from_numpy), action_mask.map(torch.from_numpy), generator).picks.tolist(),
            random_picks(action_mask, PickRules.of(SPEC), np.random.default_rng(0)).tolist(),
            ACTIONS.write(three, None)["conflicts"].tolist(),
            [set(closed) - {-1} for closed in exported.reshape(3 * count, -1).tolist()],
            digest_limits(three),
        )

    whole = readings(apart=False)
    monkeypatch.setattr(reading, "SMALL_TABLE", 0)
    assert readings(apart=True) == whole
