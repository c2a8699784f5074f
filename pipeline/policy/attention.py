"""Self-attention among the points or items of one observation."""

from torch import Tensor, nn
from torch.nn import functional

from pipeline.policy.layers import linear
from pipeline.policy.settings import ATTENTION_HEADS

UNREAD = -1e4
"""The score of an absent point. It gives a weight of 0, and fits in float16."""
RESIDUAL_GAIN = 0.3
"""A new layer changes its input little, so that a deep stack starts out as a shallow one."""


class Attention(nn.Module):
    """A pre-norm transformer layer. Its cost grows with the square of the points.

    With `edges` numbers for each pair of points, each head adds a weighted sum of them to its scores.
    """

    def __init__(self, width: int, edges: int = 0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.qkv_proj = linear(width, 3 * width, gain=1.0)
        self.edge_proj = linear(edges, ATTENTION_HEADS, gain=1.0) if edges else None
        self.out_proj = linear(width, width, RESIDUAL_GAIN)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), linear(width, 2 * width), nn.ReLU(), linear(2 * width, width, RESIDUAL_GAIN)
        )

    def forward(self, hidden: Tensor, present: Tensor, edges: Tensor | None = None) -> Tensor:
        """`hidden` is [B, n, width], `present` bool [B, n] and `edges` [B, n, n, E]. Absent points are not read."""
        qkv = self.qkv_proj(self.attention_norm(hidden)).unflatten(2, (3, ATTENTION_HEADS, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4).unbind()
        bias = (~present[:, None, None]).to(queries.dtype) * UNREAD
        if self.edge_proj is not None:
            bias = bias + self.edge_proj(edges).permute(0, 3, 1, 2)
        attended = functional.scaled_dot_product_attention(queries, keys, values, bias)
        hidden = hidden + self.out_proj(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed_forward(hidden)
