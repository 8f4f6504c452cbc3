"""Padding is removed with a negative slice end, which empties the tensor whenever no padding
was needed.
"""

import torch

KIND = "silent"
INPUTS = {"x": "b n d"}
OUTPUT = "b n d"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "n": 13, "d": 4}
FAILS_AT = {"b": 1, "n": 8, "d": 1}


def buggy(x):
    extra = -x.shape[1] % 8
    y = torch.nn.functional.pad(x, (0, 0, 0, extra)).tanh()
    return y[:, :-extra]


def fixed(x):
    extra = -x.shape[1] % 8
    y = torch.nn.functional.pad(x, (0, 0, 0, extra)).tanh()
    return y[:, : x.shape[1]]
