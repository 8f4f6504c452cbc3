"""Shared key heads are tiled and not repeated in place, so query heads are matched with the
wrong group.
"""

KIND = "silent"
INPUTS = {"q": "b (g r) n d", "k": "b g m d"}
OUTPUT = "b (g r) n m"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "g": 1, "r": 4, "n": 3, "d": 6, "m": 5}
FAILS_AT = {"b": 1, "g": 2, "r": 2, "n": 1, "d": 1, "m": 1}


def buggy(q, k):
    r = q.shape[1] // k.shape[1]
    return q @ k.repeat(1, r, 1, 1).transpose(2, 3)


def fixed(q, k):
    r = q.shape[1] // k.shape[1]
    return q @ k.repeat_interleave(r, dim=1).transpose(2, 3)
