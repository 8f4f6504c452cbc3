"""Only part of each head is meant to rotate, but the angle table is still built for the whole
head.
"""

import torch

KIND = "crash"
INPUTS = {"x": "b n (2*k)", "pair_gain": "r"}
OUTPUT = "b n (2*k)"
ASSUME = ["r <= k"]
FIXED_ASSUME = ["r <= k"]
PASSES_AT = {"b": 2, "n": 3, "k": 4, "r": 4}
FAILS_AT = {"b": 1, "n": 1, "k": 2, "r": 1}


def buggy(x, pair_gain):
    n, k, r = x.shape[1], x.shape[2] // 2, pair_gain.shape[0]
    angle = torch.arange(n)[:, None] * 0.5 ** torch.arange(k)
    re, im = x[..., :r] * pair_gain, x[..., r : 2 * r] * pair_gain
    c, s = angle.cos(), angle.sin()
    return torch.cat([re * c - im * s, re * s + im * c, x[..., 2 * r :]], -1)


def fixed(x, pair_gain):
    n, r = x.shape[1], pair_gain.shape[0]
    angle = torch.arange(n)[:, None] * 0.5 ** torch.arange(r)
    re, im = x[..., :r] * pair_gain, x[..., r : 2 * r] * pair_gain
    c, s = angle.cos(), angle.sin()
    return torch.cat([re * c - im * s, re * s + im * c, x[..., 2 * r :]], -1)
