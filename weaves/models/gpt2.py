"""GPT-2, with the parameter names and layouts of its checkpoints."""

from __future__ import annotations

import math
from typing import Any

from weaves.spec.shorthand.layers import embedding, layer_norm, linear
from weaves.spec.shorthand.masks import mask
from weaves.spec.shorthand.operations import constant, coordinate, dropout, einsum, elementwise
from weaves.spec.shorthand.reindexing import rearrange
from weaves.spec.shorthand.term import Term, term
from weaves.spec.shorthand.values import where

LIMITS = ("n <= positions", "width % heads == 0")


def gpt2(
    epsilon: float = 1e-5,
    activation: str = "gelu_tanh",
    embedding_dropout: float = 0.1,
    attention_dropout: float = 0.1,
    residual_dropout: float = 0.1,
    tied: bool = True,
) -> Term:
    """Ids to logits, for any `vocab`, `positions`, `width`, `heads`, `hidden` and `layers`."""
    norm = layer_norm(epsilon=epsilon)

    def dense(name: str, width: Any) -> Term:
        return linear("i -> o", o=width, transposed=True).block(name)

    @term("b n width -> b n width")
    def attention(x: Any, *, n: Any, width: Any, heads: Any) -> Any:
        qkv = dense("c_attn", 3 * width)(x)
        q, k, v = rearrange("b n (3 h e) -> 3 b h n e", h=heads)(qkv)
        scores = einsum("q e, k e -> q k")(q, k) / constant(width // heads)().sqrt()
        scores = where(mask("q k", "k <= q", q=n, k=n), scores, -math.inf)
        mixed = dropout(attention_dropout)(scores.softmax(-1)) @ v
        return dense("c_proj", width)(rearrange("b h n e -> b n (h e)")(mixed))

    @term("b n width -> b n width")
    def layer(x: Any, *, width: Any, heads: Any, hidden: Any) -> Any:
        attend = attention.configure(heads=heads).block("attn")
        mlp = dense("c_fc", hidden) @ elementwise(activation) @ dense("c_proj", width)
        x = x + (norm.block("ln_1") @ attend @ dropout(residual_dropout))(x)
        return x + (norm.block("ln_2") @ mlp.block("mlp") @ dropout(residual_dropout))(x)

    @term("int<vocab> b n -> b n vocab")
    def gpt2(ids: Any, *, n: Any, vocab: Any, positions: Any, width: Any) -> Any:
        x = embedding(v=vocab, d=width).block("wte")(ids)
        x = x + embedding(v=positions, d=width).block("wpe")(coordinate("n", n=n))
        x = layer.repeat("layers").block("h")(dropout(embedding_dropout)(x))
        return linear("i -> o", o=vocab, bias=False).block("lm_head")(norm.block("ln_f")(x))

    return gpt2.tie("wte.weight", "lm_head.weight") if tied else gpt2
