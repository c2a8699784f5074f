"""The CPU's compiled shortcuts against the plain tensor code that other devices run."""

import pytest
import torch

from pipeline.actions.observations import Field, ObservationSpec
from pipeline.policy import categorical
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.fields import FieldEncoder
from pipeline.policy.heads import TypeHead
from pipeline.policy.layers import linear
from pipeline.policy.settings import PolicySettings


def table(legal_share):
    generator = torch.Generator().manual_seed(0)
    logits = 5 * torch.randn(300, 2, 145, generator=generator)
    mask = torch.rand(logits.shape, generator=generator) < legal_share
    mask[..., 7] = True
    return logits.masked_fill(~mask, torch.nan), mask


def both_ways(function):
    """The function's result with every shortcut, and with none."""
    with backend.disabled(*Shortcut):
        plain = function()
    return function(), plain


@pytest.mark.parametrize("legal_share", [0.0, 0.05, 1.0])
def test_the_same_random_numbers_draw_the_same_choices(legal_share):
    drawn = both_ways(lambda: categorical.sample(*table(legal_share), torch.Generator().manual_seed(1)))
    torch.testing.assert_close(*drawn)


@pytest.mark.parametrize("legal_share", [0.0, 0.05, 1.0])
def test_scores_and_their_gradients_agree(legal_share):
    def score():
        logits, mask = table(legal_share)
        index, _ = categorical.mode(-logits, mask)
        log_prob, entropy = categorical.log_prob_and_entropy(logits.requires_grad_(), mask, index)
        weights = torch.linspace(-1, 1, len(logits))[:, None]
        (weights * log_prob + weights.square() * entropy).sum().backward()
        return log_prob, entropy, logits.grad

    torch.testing.assert_close(*both_ways(score), atol=1e-5, rtol=1e-5)


def test_an_illegal_choice_has_no_probability():
    logits, mask = table(0.0)
    assert not categorical.log_prob_and_entropy(logits, mask, torch.zeros(300, 2, dtype=torch.int64))[0].exp().any()


@pytest.mark.parametrize("rows", [0, 1, 37, 64])
def test_padding_for_bfloat16_changes_no_row_and_no_gradient(rows):
    layer = linear(32, 32)
    points = torch.randn(4, 25, 32, generator=torch.Generator().manual_seed(0))
    present = torch.arange(100).view(4, 25) < rows
    results = []
    for padded in (True, False):
        layer.zero_grad()
        with torch.autocast("cpu"):
            if padded:
                packed = backend.map_present(lambda each, _: layer(each), points, points[:, 0], present)
                found = packed[present] + layer(points[present])
            else:
                found = 2 * torch.nn.functional.linear(points[present], layer.weight, layer.bias)
        found.float().sum().backward()
        results.append((found, layer.bias.grad))
    torch.testing.assert_close(*results)


def weighted_sum(module, found):
    """`found`, and the gradients of a sum that weighs every entry differently."""
    module.zero_grad()
    (found * torch.linspace(-1, 1, found.numel()).view_as(found)).sum().backward()
    return found, [parameter.grad for parameter in module.parameters()]


@pytest.mark.parametrize("legal_share", [0.0, 0.05, 1.0])
@pytest.mark.parametrize("dtype", [None, torch.uint8, torch.float32])
def test_legal_logits_and_their_gradients_are_those_of_the_whole_layer(legal_share, dtype):
    generator, rows = torch.Generator().manual_seed(0), (Field("rows", (5, 3), "table", scale=0.1),)
    spec = ObservationSpec((Field("plain", (2,)), *(rows if dtype else ())), type_rows=(4, 0, 1, 3) * 40)
    head = TypeHead(spec, 160, PolicySettings(hidden=40, point_hidden=12))
    head.context = torch.nn.Parameter(torch.empty(50, 40))
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter, std=0.3, generator=generator)
    features = torch.randint(20, (50, spec.size), generator=generator).to(dtype)
    legal = torch.rand(50, 160, generator=generator) < legal_share
    found = both_ways(lambda: weighted_sum(head, head(head.context, features, legal) * legal))
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-4)


def test_a_logit_does_not_depend_on_how_much_else_is_legal_in_bfloat16():
    head = TypeHead(ObservationSpec((Field("plain", (2,)),)), 160, PolicySettings())
    context, legal = torch.randn(8, 128, generator=torch.Generator().manual_seed(0)), torch.eye(8, 160, dtype=bool)
    with torch.autocast("cpu"):
        few, many = (head(100 * context, None, mask)[legal] for mask in (legal, torch.ones_like(legal)))
    torch.testing.assert_close(few, many)


@pytest.mark.parametrize(("used", "columns"), [(0, 32), (1, 32), (32, 32), (33, 64), (192, 192), (200, 200)])
def test_dropping_blank_columns_changes_no_output_and_no_gradient(used, columns):
    encoder = FieldEncoder(ObservationSpec((Field("bytes", (200,), scale=0.5),)), PolicySettings(hidden=8))
    features = torch.randint(1, 4, (20, 200), generator=torch.Generator().manual_seed(0)) * (torch.arange(200) < used)
    assert backend.used_columns(features.byte()) == columns
    found = [weighted_sum(encoder, encoder(values)) for values in (features.byte(), features.float())]
    torch.testing.assert_close(*found)
