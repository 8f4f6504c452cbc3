"""Halving twice and doubling back overshoots unless the size is a multiple of four, so the skip
tensors cannot be joined.
"""

import torch

KIND = "crash"
INPUTS = {"x": "b c h w"}
OUTPUT = "b (3*c) h w"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 1, "c": 2, "h": 8, "w": 12}
FAILS_AT = {"b": 1, "c": 1, "h": 1, "w": 1}


def buggy(x):
    mid = torch.nn.functional.max_pool2d(x, 3, stride=2, padding=1)
    low = torch.nn.functional.max_pool2d(mid, 3, stride=2, padding=1)
    up = torch.cat([torch.nn.functional.interpolate(low, scale_factor=2), mid], 1)
    return torch.cat([torch.nn.functional.interpolate(up, scale_factor=2), x], 1)


def fixed(x):
    mid = torch.nn.functional.max_pool2d(x, 3, stride=2, padding=1)
    low = torch.nn.functional.max_pool2d(mid, 3, stride=2, padding=1)
    up = torch.cat([torch.nn.functional.interpolate(low, size=mid.shape[2:]), mid], 1)
    return torch.cat([torch.nn.functional.interpolate(up, size=x.shape[2:]), x], 1)
