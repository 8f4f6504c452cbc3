"""Rotating features in pairs leaves the even and odd halves unequal when the width is odd."""

import torch

KIND = "crash"
INPUTS = {"x": "b n d", "angle": "n 1"}
OUTPUT = "b n d"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "n": 3, "d": 8}
FAILS_AT = {"b": 1, "n": 1, "d": 1}


def buggy(x, angle):
    re, im = x[..., 0::2], x[..., 1::2]
    c, s = angle.cos(), angle.sin()
    return torch.stack([re * c - im * s, re * s + im * c], -1).flatten(2)


def fixed(x, angle):
    paired = x.shape[2] // 2 * 2
    re, im = x[..., 0:paired:2], x[..., 1:paired:2]
    c, s = angle.cos(), angle.sin()
    turned = torch.stack([re * c - im * s, re * s + im * c], -1).flatten(2)
    return torch.cat([turned, x[..., paired:]], -1)
