"""A bare squeeze after global pooling also removes the batch axis when a batch holds one sample."""

import torch

KIND = "silent"
INPUTS = {"fmap": "b 8 h w", "weight": "v 8"}
OUTPUT = "b v"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "h": 3, "w": 4, "v": 5}
FAILS_AT = {"b": 1, "h": 1, "w": 1, "v": 1}


def buggy(fmap, weight):
    return torch.nn.functional.linear(
        torch.nn.functional.adaptive_avg_pool2d(fmap, 1).squeeze(), weight
    )


def fixed(fmap, weight):
    return torch.nn.functional.linear(
        torch.nn.functional.adaptive_avg_pool2d(fmap, 1).flatten(1), weight
    )
