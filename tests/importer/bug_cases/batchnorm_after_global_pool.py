"""Batch statistics taken after global pooling have a single value per channel when the batch
holds one sample.
"""

import torch

KIND = "crash"
INPUTS = {"x": "b c h w"}
OUTPUT = "b c h w"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "c": 3, "h": 4, "w": 5}
FAILS_AT = {"b": 1, "c": 1, "h": 1, "w": 1}


def buggy(x):
    context = x.mean((2, 3), keepdim=True)
    return x + torch.nn.functional.batch_norm(context, None, None, training=True)


def fixed(x):
    context = x.mean((2, 3), keepdim=True)
    if x.shape[0] > 1:
        context = torch.nn.functional.batch_norm(context, None, None, training=True)
    return x + context
