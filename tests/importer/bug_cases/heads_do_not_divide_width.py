"""The width is split into heads by floor division with nothing requiring the head count to
divide it.
"""

KIND = "crash"
INPUTS = {"x": "b n c", "head_gain": "h"}
OUTPUT = "b n c"
ASSUME = []
FIXED_ASSUME = ["c % h == 0"]
PASSES_AT = {"b": 2, "n": 3, "c": 8, "h": 4}
FAILS_AT = {"b": 1, "n": 1, "c": 1, "h": 2}


def buggy(x, head_gain):
    b, n, c = x.shape
    h = head_gain.shape[0]
    return (x.reshape(b, n, h, c // h) * head_gain[:, None]).flatten(2)


def fixed(x, head_gain):
    b, n, c = x.shape
    h = head_gain.shape[0]
    return (x.reshape(b, n, h, c // h) * head_gain[:, None]).flatten(2)
