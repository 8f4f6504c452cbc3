"""A column of predictions minus a flat target compares every prediction with every target."""

KIND = "silent"
INPUTS = {"pred": "n 1", "y": "n"}
OUTPUT = "n"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = None
FAILS_AT = {"n": 1}


def buggy(pred, y):
    return (pred - y).square()


def fixed(pred, y):
    return (pred[:, 0] - y).square()
