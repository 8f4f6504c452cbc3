"""Asking chunk for four shards returns only three at a few batch sizes, so the last worker's
shard is missing.
"""

import torch

KIND = "crash"
INPUTS = {"rows": "b d"}
OUTPUT = "4 d"
ASSUME = ["b >= 4"]
FIXED_ASSUME = []
PASSES_AT = {"b": 8, "d": 3}
FAILS_AT = {"b": 5, "d": 1}


def buggy(rows):
    shards = rows.chunk(4)
    return torch.stack([shards[i].sum(0) for i in range(4)])


def fixed(rows):
    shards = rows.tensor_split(4)
    return torch.stack([shards[i].sum(0) for i in range(4)])
