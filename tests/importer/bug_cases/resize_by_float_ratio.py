"""Resizing by the float ratio of two lengths sometimes rounds down and comes out one cell short."""

import torch

KIND = "crash"
INPUTS = {"small": "b 1 m", "large": "b 1 n"}
OUTPUT = "b 1 n"
ASSUME = ["m <= n"]
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "m": 4, "n": 8}
FAILS_AT = {"b": 1, "m": 11, "n": 15}


def buggy(small, large):
    return large + torch.nn.functional.interpolate(
        small, scale_factor=large.shape[2] / small.shape[2], mode="linear"
    )


def fixed(small, large):
    return large + torch.nn.functional.interpolate(small, size=large.shape[2], mode="linear")
