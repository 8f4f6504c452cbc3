"""With jaxtyping annotations, `weaves check examples/annotated` needs no options."""

from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, dim: int, heads: int):
        super().__init__()
        assert dim % heads == 0
        self.heads = heads
        self.qkv = nn.Linear(dim, 3 * dim)

    def forward(
        self, x: Float[Tensor, "b n dim"], keep: Bool[Tensor, "b n"] | None = None
    ) -> Float[Tensor, "b n dim"]:
        q, k, v = (
            t.unflatten(2, (self.heads, -1)).transpose(1, 2) for t in self.qkv(x).chunk(3, 2)
        )
        mask = None if keep is None else keep[:, None, None, :]
        return nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


class Tokens(nn.Module):
    def __init__(self, dim: int = 64):
        super().__init__()
        self.table = nn.Embedding(1000, dim)

    def forward(self, ids: Int[Tensor, "b n"]) -> Float[Tensor, "b n dim"]:
        return self.table(ids)


def count_parameters(module):
    return sum(p.numel() for p in module.parameters())
