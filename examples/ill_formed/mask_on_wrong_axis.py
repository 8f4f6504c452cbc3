"""Breaks W-BROADCAST. PyTorch runs this without a word whenever b == q, or b == 1."""

import weaves as wv


@wv.term("b h q k, b k -> b h q k")
def masked(scores, bias):
    return scores + bias
