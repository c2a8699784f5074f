"""The residual network for boards."""

import numpy as np
import pytest
import torch

import maskwright
from pipeline.actions.boards import Board
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.deploy.onnx import example_timestep, export_onnx
from pipeline.envs.external import wrap
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings
from tests.games.test_tree_search import untrained


def spaces(shape, actions, *others):
    layout = ActionLayout((Segment("move", tuple(map(str, range(actions)))),))
    return ObservationSpec((*others, Field("board", shape, "grid"))), ActionSpec(layout)


@pytest.mark.parametrize(
    ("shape", "actions", "placement"),
    [((2, 6, 7), 7, "columns"), ((3, 8, 8), 65, "cells"), ((111, 8, 8), 4_672, "none"), ((3, 84, 84), 6, None)],
)
def test_actions_are_placed_by_their_number(shape, actions, placement):
    board = Board.find(*spaces(shape, actions))
    assert (board and board.placement) == placement


def test_a_cells_term_moves_with_the_stones():
    network = Network.seeded(*spaces((1, 13, 13), 170, Field("turn", (1,))), PolicySettings(board_blocks=1), 0)
    torch.nn.init.normal_(network.trunk.blocks[0].second.weight)
    boards = torch.zeros(2, 13, 13)
    boards[0, 4, 4:6] = boards[1, 7, 6:8] = 1
    inputs = PolicyInput(Observation(torch.cat([torch.ones(2, 1), boards.flatten(1)], 1)))
    terms = network.board_head(network.trunk(inputs)[1])
    first, second = terms[:, :169].view(2, 13, 13)
    assert first[3:6, 3:7].std() > 1e-3
    assert torch.allclose(first[3:6, 3:7], second[6:9, 5:9], atol=1e-5)
    assert terms[:, 169].tolist() == [0, 0]


def test_a_board_policy_exports_to_onnx(tmp_path):
    import onnxruntime

    saved = untrained(wrap("connect_four_v3"), board_blocks=1)
    saved.network.soften(0.01)
    export_onnx(saved, example_timestep(saved), tmp_path / "policy.onnx")
    policy = maskwright.Policy(saved)
    seen = {"observation": np.random.default_rng(0).integers(2, size=(6, 7, 2))}
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    (action, *_) = session.run(None, policy.onnx_inputs(seen, np.ones(7)))
    assert action.ravel()[-1] == policy.act(seen, np.ones(7))
