"""Slicing a 200-row position table quietly stops at its end, and the sum with a longer sequence
then fails.
"""

KIND = "crash"
INPUTS = {"x": "b n d", "table": "200 d"}
OUTPUT = "b n d"
ASSUME = []
FIXED_ASSUME = ["n <= 200"]
PASSES_AT = {"b": 2, "n": 50, "d": 4}
FAILS_AT = {"b": 1, "n": 201, "d": 1}


def buggy(x, table):
    return x + table[: x.shape[1]]


def fixed(x, table):
    return x + table.narrow(0, 0, x.shape[1])
