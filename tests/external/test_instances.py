"""Final views, a fault's episode, and environments whose instances get in each other's way."""

import numpy as np
import pytest

from pipeline.envs.external import history, wrap
from pipeline.envs.loading import load_environment
from pipeline.errors import EnvironmentFault, InputError
from tests.external.toys import Counter, Knockout, Licensed, Race, Tally, choose, playthrough, start

TOYS = "tests.external.toys"
ROW = np.array([0])


def final_features(batch, rows=ROW):
    """For each seat: in which rows it is still in the game, and what it sees there."""
    views = [batch.final_views(rows, seat) for seat in range(len(batch.spec.seats))]
    for seat, (_, timestep) in enumerate(views):
        assert (timestep.seat == seat).all()
        assert not timestep.action_mask.legal.any()
    return [(present.tolist(), timestep.observation.features.tolist()) for present, timestep in views]


def test_each_parallel_seat_has_its_own_final_frames_and_the_critic_s_state():
    batch = start(wrap(Race, frame_stack=3).make(1))
    for action in (1, 2, 3, 2):
        batch.step(choose(action))
    assert final_features(batch) == [([True], [[0, 0, 6]]), ([False], []), ([True], [[0, 0, 6]])]  # in mid-round
    assert batch.step(choose(0)).truncated[0]
    assert final_features(batch) == [([True], [[0, 6, 2]]), ([False], []), ([True], [[0, 6, 2]])]
    assert batch.final_views(ROW, 2)[1].observation.critic.tolist() == [[0.5]]


def test_the_step_limit_leaves_each_turn_based_seat_a_final_view():
    batch = start(wrap(Knockout, frame_stack=2, max_episode_steps=2).make(1))
    batch.step(choose(0))
    assert batch.step(choose(0)).truncated[0]
    assert final_features(batch) == [([True], [[0, 2]]), ([False], []), ([True], [[1, 2]])]


def test_seats_see_a_truncated_board_from_their_own_sides():
    batch = start(wrap("tictactoe_v3", max_episode_steps=1).make(1))
    batch.step(choose(4))
    assert [np.flatnonzero(features).tolist() for _, features in final_features(batch)] == [[4], [13]]


def test_final_views_come_from_workers_in_the_order_asked_for():
    with start(wrap(f"{TOYS}:Race", workers="each", max_episode_steps=1).make(3)) as batch:
        for _ in range(3):
            batch.step(choose(0, 1, 2))
        seen = ([True] * 3, [[6], [0], [3]])
        assert final_features(batch, np.array([2, 0, 1])) == [seen, ([False] * 3, []), seen]


@pytest.mark.parametrize(("fault", "workers"), [("raise", 0), ("nan", 0), ("reward", 0), ("die", "each")])
def test_a_fault_carries_the_episode_that_leads_to_it(fault, workers):
    with wrap(f"{TOYS}:Counter", kwargs={"fault": fault}, workers=workers).make(3) as batch:
        start(batch, [5, 6, 7]).step(choose(1, 1, 1))
        batch.reset(np.array([1]), np.array([1]))
        batch.step(choose(0, 2, 0))
        with pytest.raises(EnvironmentFault, match="exit status 7" if workers else "step 2") as caught:
            batch.step(choose(1, 0, 1))
    seed, picks = caught.value.episode
    assert (seed, picks.tolist(), picks.dtype) == (1, [[[0, 2]], [[0, 0]]], np.int64)


def test_a_fault_in_reset_has_a_seed_and_no_picks():
    class Unlucky(Counter):
        def action_masks(self):
            return super().action_masks() if self.seed != 999 else 1 / 0

    with pytest.raises(EnvironmentFault) as caught:
        start(wrap(Unlucky).make(2), [3, 999])
    assert (caught.value.episode[0], caught.value.episode[1].shape) == (999, (0, 1, 2))


def test_an_episode_too_long_to_keep_is_left_out_and_never_cut(monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 3 * 2 * 8)
    kept, rows = history.History(2, 1), np.arange(2)
    kept.begin(rows, rows)
    kept.add(ROW, choose(9))
    for atype in range(3):
        kept.add(rows, choose(atype, atype))
    assert kept.episode(0) is None
    assert kept.episode(1)[1][:, 0, 1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("moment", ["construction", "reset"])
def test_a_simulator_that_refuses_a_second_instance_is_used_alone(moment):
    environment = wrap(Licensed, kwargs={"moment": moment})
    assert (environment.single_instance, environment.most_rows(64)) == (True, 1)
    assert "the licence is taken" in environment.notes[-1]
    with environment.make(1) as batch:
        assert playthrough(batch, 6) == playthrough(wrap(Counter).make(1), 6)
        with pytest.raises(InputError, match="close the open batch"):
            environment.make(1)
    with pytest.raises(InputError, match="2 were asked for"):
        environment.make(2)
    assert Licensed.holder is None


def test_a_declared_single_instance_never_meets_a_second():
    counts = [0]

    class Counted(Counter):
        def __init__(self):
            super().__init__()
            counts.append(counts[-1] + 1)

        def close(self):
            counts.append(counts[-1] - 1)

    environment = wrap(Counted, single_instance=True, workers="auto")
    for strict in (False, True):
        environment.make(1, strict=strict).close()
    assert (max(counts), counts[-1], environment.notes) == (1, 0, ())
    assert not wrap(Counted).single_instance


def test_a_simulator_that_cannot_be_opened_again_points_to_a_process_for_each(monkeypatch):
    monkeypatch.setattr(Licensed, "holder", None)
    monkeypatch.setattr(Licensed, "close", lambda self: None)
    environment = load_environment({"class": "pipeline.envs.external:GymEnvironment", "factory": f"{TOYS}:Licensed"})
    with pytest.raises(InputError, match=r"the licence is taken.*env.workers=each"):
        environment.make(1)


def test_a_process_for_each_instance_lifts_a_limit_that_holds_for_one_process():
    assert not wrap(f"{TOYS}:Licensed", workers="each").single_instance


def test_a_process_for_each_instance_keeps_shared_state_apart():
    def totals(environment):
        with start(environment.make(8, strict=True)) as batch:
            return batch.step(choose(*[1] * 8)).rewards[:, 0].tolist()

    assert totals(wrap(Tally)) == list(range(1, 9))
    assert totals(wrap(f"{TOYS}:Tally", workers="each")) == [1] * 8
