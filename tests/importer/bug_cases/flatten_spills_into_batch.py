"""Flattening to the classifier's fixed width pushes leftover spatial cells into the batch axis
on larger images.
"""

import torch

KIND = "silent"
INPUTS = {"fmap": "b 6 h w", "weight": "v 6"}
OUTPUT = "b v"
ASSUME = ["h >= 4", "w >= 4"]
FIXED_ASSUME = ["h >= 4", "w >= 4"]
PASSES_AT = {"b": 2, "h": 4, "w": 4, "v": 3}
FAILS_AT = {"b": 1, "h": 4, "w": 8, "v": 1}


def buggy(fmap, weight):
    return torch.nn.functional.linear(
        torch.nn.functional.avg_pool2d(fmap, 4).reshape(-1, 6), weight
    )


def fixed(fmap, weight):
    return torch.nn.functional.linear(torch.nn.functional.avg_pool2d(fmap, 4).mean((2, 3)), weight)
