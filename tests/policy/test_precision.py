"""Logits are computed in float32 under autocast, on the CPU's path and on the one that a GPU takes."""

import pytest
import torch

from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.policy import heads
from pipeline.policy.cpu import backend
from pipeline.policy.encoders import PointEncoder
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.settings import PolicySettings
from tests.policy.scenes import SEEN, shake


@pytest.mark.parametrize("tensor_path", [False, True])
@pytest.mark.parametrize("table", [False, True])
def test_autocast_changes_no_bit_of_a_discrete_logit(table, tensor_path):
    fields = (Field("rows", (4, 30), "table" if table else "vector"),)
    head = shake(heads.TypeHead(ObservationSpec(fields, type_rows=(0, 1, 2, 3) * 10), 40, PolicySettings()))
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(8, 128, generator=generator), torch.randn(8, 120, generator=generator), torch.ones(8, 40) > 0
    with backend.disabled(*(backend.Shortcut if tensor_path else ())):
        with torch.autocast("cpu", torch.bfloat16):
            reduced = head(*inputs)
        assert torch.equal(reduced, head(*inputs))


def test_the_logits_of_points_are_finer_than_bfloat16():
    encoder = shake(PointEncoder(SEEN, 40, PolicySettings()))
    generator = torch.Generator().manual_seed(0)
    context = torch.randn(8, 128, generator=generator)
    inputs = PolicyInput(Observation(None, torch.randn(8, 6, 2, generator=generator)), present=torch.ones(8, 6) > 0)
    with torch.autocast("cpu", torch.bfloat16):
        _, points = encoder(context, inputs)
    for logits in (points.keys, points.point_logits, points.pair_logits):
        assert (logits != logits.bfloat16().float()).float().mean() > 0.9
