"""A comparison inherits the strides of a transposed operand, so viewing its result as flat is
refused.
"""

KIND = "crash"
INPUTS = {"scores": "b c", "label": "int<c> b"}
OUTPUT = ""
ASSUME = ["c >= 3"]
FIXED_ASSUME = ["c >= 3"]
PASSES_AT = {"b": 1, "c": 10}
FAILS_AT = {"b": 2, "c": 3}


def buggy(scores, label):
    ranked = scores.topk(3, dim=1).indices.transpose(0, 1)
    return (ranked == label[None]).view(-1).sum()


def fixed(scores, label):
    ranked = scores.topk(3, dim=1).indices.transpose(0, 1)
    return (ranked == label[None]).reshape(-1).sum()
