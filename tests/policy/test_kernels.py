"""The CPU's compiled shortcuts against the plain tensor code that other devices run."""

import pytest
import torch

from pipeline.policy import categorical
from pipeline.policy.layers import linear, spread, worth_computing


def table(legal_share):
    generator = torch.Generator().manual_seed(0)
    logits = 5 * torch.randn(300, 2, 145, generator=generator)
    mask = torch.rand(logits.shape, generator=generator) < legal_share
    mask[..., 7] = True
    return logits.masked_fill(~mask, torch.nan), mask


@pytest.fixture
def both_ways(monkeypatch):
    def run(function):
        compiled = function()
        monkeypatch.setattr(categorical, "may_branch", lambda tensor: False)
        return compiled, function()

    return run


@pytest.mark.parametrize("legal_share", [0.0, 0.05, 1.0])
def test_the_same_random_numbers_draw_the_same_choices(both_ways, legal_share):
    drawn = both_ways(lambda: categorical.sample(*table(legal_share), torch.Generator().manual_seed(1)))
    torch.testing.assert_close(*drawn)


@pytest.mark.parametrize("legal_share", [0.0, 0.05, 1.0])
def test_scores_and_their_gradients_agree(both_ways, legal_share):
    def score():
        logits, mask = table(legal_share)
        index, _ = categorical.likeliest(-logits, mask)
        log_prob, entropy = categorical.assess(logits.requires_grad_(), mask, index)
        weights = torch.linspace(-1, 1, len(logits))[:, None]
        (weights * log_prob + weights.square() * entropy).sum().backward()
        return log_prob, entropy, logits.grad

    torch.testing.assert_close(*both_ways(score), atol=1e-5, rtol=1e-5)


def test_an_illegal_choice_has_no_probability():
    logits, mask = table(0.0)
    assert not categorical.assess(logits, mask, torch.zeros(300, 2, dtype=torch.int64))[0].exp().any()


@pytest.mark.parametrize("rows", [0, 1, 37, 64])
def test_padding_for_bfloat16_changes_no_row_and_no_gradient(rows):
    layer, values = linear(32, 32), torch.randn(100, 32, generator=torch.Generator().manual_seed(0))
    mask, results = torch.arange(100) < rows, []
    for padded in (True, False):
        layer.zero_grad()
        with torch.autocast("cpu"):
            if padded:
                index = worth_computing(mask)
                found = spread(layer(values[index]), index, mask)[:rows] + layer(values[:rows])
            else:
                found = 2 * torch.nn.functional.linear(values[:rows], layer.weight, layer.bias)
        found.float().sum().backward()
        results.append((found, layer.bias.grad))
    torch.testing.assert_close(*results)
