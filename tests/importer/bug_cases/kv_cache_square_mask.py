"""The causal mask is square in the new tokens and ignores cached keys, so it fits only a full
prefill or a single token.
"""

import torch

KIND = "crash"
INPUTS = {"q": "b n d", "keys": "b m d"}
OUTPUT = "b n m"
ASSUME = ["n <= m"]
FIXED_ASSUME = ["n <= m"]
PASSES_AT = {"b": 2, "n": 1, "d": 4, "m": 7}
FAILS_AT = {"b": 1, "n": 2, "d": 1, "m": 3}


def buggy(q, keys):
    n = q.shape[1]
    future = torch.ones(n, n, dtype=torch.bool).triu(1)
    return (q @ keys.transpose(1, 2)).masked_fill(future, -1e4).softmax(-1)


def fixed(q, keys):
    n, m = q.shape[1], keys.shape[1]
    future = torch.ones(n, m, dtype=torch.bool).triu(m - n + 1)
    return (q @ keys.transpose(1, 2)).masked_fill(future, -1e4).softmax(-1)
