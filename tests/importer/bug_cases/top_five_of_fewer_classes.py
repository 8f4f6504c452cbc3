"""A top-five metric is requested from a model with fewer than five classes."""

KIND = "crash"
INPUTS = {"scores": "b c", "label": "int<c> b"}
OUTPUT = "b"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 3, "c": 10}
FAILS_AT = {"b": 1, "c": 1}


def buggy(scores, label):
    return (scores.topk(5, dim=1).indices == label[:, None]).any(1)


def fixed(scores, label):
    return (scores.topk(min(5, scores.shape[1]), dim=1).indices == label[:, None]).any(1)
