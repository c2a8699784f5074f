import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

from pipeline.envs.external import wrap
from pipeline.envs.loading import load_environment
from pipeline.errors import InputError
from tests.external.toys import Knockout, Race, choose, playthrough, start

ROW = np.array([0])


def play(batch, actions):
    """For each action: who took it, what they saw, and the outcome."""
    steps = []
    for action in actions:
        timestep = batch.observe().copy()
        steps.append((int(timestep.seat[0]), timestep, batch.step(choose(action))))
    return zip(*steps, strict=True)


@pytest.mark.parametrize("name", ["tictactoe_v3", "classic/tictactoe_v3", "classic/tictactoe-v3", "tictactoe"])
def test_a_won_game_pays_both_seats(name):
    environment = wrap(name)
    batch = start(environment.make(1, strict=True))
    seats, timesteps, step_results = play(batch, [0, 3, 1, 4, 2])
    assert environment.spec.competitive
    assert seats == (0, 1, 0, 1, 0)
    assert np.flatnonzero(timesteps[-1].action_mask.legal).tolist() == [2, 5, 6, 7, 8]
    assert [step_result.rewards.tolist() for step_result in step_results] == [[[0, 0]]] * 4 + [[[1, -1]]]
    assert (step_results[-1].terminated[0], step_results[-1].truncated[0], step_results[-1].rejected[0]) == (
        True,
        False,
        False,
    )
    assert batch.results(ROW).metrics["win_rate"].tolist() == [[1, 0]]


def test_connect_four_is_a_grid_from_the_mover_s_side():
    environment = wrap("connect_four_v3")
    batch = start(environment.make(1))
    batch.step(choose(2))
    board = environment.spec.observations.split(batch.observe().observation.features)["observation"][0]
    assert (board.shape, board.dtype) == ((2, 6, 7), np.uint8)
    assert np.argwhere(board).tolist() == [[1, 5, 2]]
    assert playthrough(environment.make(2), 30) == playthrough(environment.make(2, strict=True), 30)


def test_a_move_that_the_mask_allowed_and_the_referee_did_not_is_rejected():
    class Lax(pettingzoo.utils.BaseWrapper):
        def observe(self, agent):
            return super().observe(agent) | {"action_mask": np.ones(9, np.int8)}

    batch = start(wrap(lambda: Lax(pettingzoo.make("aec", "classic/tictactoe_v3"))).make(1, strict=True))
    _, _, step_results = play(batch, [4, 4])
    assert [(step_result.rejected[0], step_result.terminated[0]) for step_result in step_results] == [
        (False, False),
        (True, True),
    ]


def test_a_dead_agent_is_skipped_in_turn_based_play():
    batch = start(wrap(Knockout).make(1, strict=True))
    seats, _, step_results = play(batch, [0, 0, 0])
    assert seats == (0, 2, 0)
    assert [step_result.terminated[0] for step_result in step_results] == [False, False, True]
    assert batch.results(ROW).scores.tolist() == [[0, -1, 5]]


def test_parallel_agents_choose_in_turn_without_seeing_each_other():
    environment = wrap(Race, seats="team")
    batch = start(environment.make(1, strict=True))
    seats, timesteps, step_results = play(batch, [1, 2, 3, 2, 0])
    assert not environment.spec.competitive
    assert seats == (0, 1, 2, 0, 2)
    assert [timestep.observation.features[0, 0] for timestep in timesteps] == [0, 0, 0, 6, 6]
    assert [timestep.observation.critic[0, 0] for timestep in timesteps] == [0, 0, 0, 0.25, 0.25]
    assert [timestep.action_mask.legal[0, 0, 3] for timestep in timesteps] == [False, False, True, False, True]
    assert [step_result.duration[0] for step_result in step_results] == [0, 0, 1, 0, 1]
    assert step_results[2].rewards.tolist() == [[1, 2, 3]]
    assert (step_results[-1].terminated[0], step_results[-1].truncated[0]) == (False, True)
    assert batch.observe().observation.features.tolist() == [[2]]
    assert batch.results(ROW).scores.tolist() == [[3, 2, 3]]


def test_the_step_limit_counts_whole_parallel_steps():
    _, _, step_results = play(start(wrap(Race, max_episode_steps=1).make(1)), [0, 0, 0])
    assert [step_result.truncated[0] for step_result in step_results] == [False, False, True]


def test_each_seat_stacks_its_own_frames():
    _, timesteps, _ = play(start(wrap(Knockout, frame_stack=2).make(1)), [0, 0, 0])
    assert [timestep.observation.features[0].tolist() for timestep in timesteps] == [[0, 0], [1, 1], [0, 2]]


def test_a_codec_knows_seats_by_name():
    codec = wrap(Race).codec
    assert codec.timestep(0, [1, 1, 1, 0], "c").seat.tolist() == [2]
    with pytest.raises(InputError, match="the seats are a, b, c"):
        codec.timestep(0, [1, 1, 1, 0], "d")


def test_agents_with_different_spaces_are_refused():
    class Uneven(Race):
        def action_space(self, agent):
            return spaces.Discrete(5 if agent == "c" else 4)

    with pytest.raises(InputError, match="a and c have different action spaces"):
        wrap(Uneven)


def test_a_misspelt_id_gets_a_suggestion():
    with pytest.raises(InputError, match=r"tictactoo_v3: .* Did you mean classic/tictactoe"):
        load_environment({"class": "pipeline.envs.external:PettingZooEnvironment", "id": "tictactoo_v3"})
