"""Attention, by composition and in function style."""

import weaves as wv

attention = wv.einsum("q d, k d -> q k") @ wv.softmax("q [k]") @ wv.einsum("q k, k v -> q v")
heads = "b h" >> attention


@wv.term("b h q k, b k -> b h q k")
def masked(scores, bias):
    return scores + bias[:, None, None, :]
