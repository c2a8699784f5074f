"""A table with a row for each job, as in JSSEnv, is a grid whose convolutions narrow it to one column."""

import pytest
import torch

from pipeline.actions.observations import Field, ObservationSpec
from pipeline.policy.fields import Grid


@pytest.mark.parametrize("shape", [(1, 100, 7), (1, 7, 100), (1, 25, 2), (3, 50, 4), (1, 50, 1)])
def test_bfloat16_gives_a_narrow_grid_the_gradients_of_float32(shape):
    field = Field("jobs", shape, "grid")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        grid = Grid(ObservationSpec((field,)), field)
        features = torch.rand(64, field.size)

    def gradients(reduced):
        with torch.autocast("cpu", torch.bfloat16, enabled=reduced):
            encoded = grid(features)
        return torch.autograd.grad(encoded.float().square().sum(), list(grid.parameters()))

    for exact, rounded in zip(gradients(reduced=False), gradients(reduced=True), strict=True):
        assert (exact - rounded).norm() < 0.1 * exact.norm()


def test_a_narrow_grid_is_encoded_as_by_plain_strides():
    field = Field("jobs", (1, 25, 2), "grid")
    grid = Grid(ObservationSpec((field,)), field)
    features = torch.linspace(0, 1, 3 * field.size).reshape(3, -1)
    expected = features.unflatten(1, field.shape)
    for layer in grid.convolutions[::2]:
        expected = torch.conv2d(expected, layer.weight, layer.bias, stride=2, padding=1).relu()
    torch.testing.assert_close(grid(features), expected.flatten(1))
