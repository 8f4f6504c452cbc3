"""A view is used to swap the token and head axes, giving the right shape with scrambled
contents.
"""

KIND = "silent"
INPUTS = {"x": "b n h d"}
OUTPUT = "b h n d"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "n": 5, "h": 1, "d": 4}
FAILS_AT = {"b": 1, "n": 2, "h": 2, "d": 1}


def buggy(x):
    b, n, h, d = x.shape
    return x.view(b, h, n, d)


def fixed(x):
    return x.transpose(1, 2)
