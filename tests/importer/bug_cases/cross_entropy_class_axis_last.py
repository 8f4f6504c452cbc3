"""The loss reads classes from the second axis, so logits with the vocabulary last have their
tokens taken for classes.
"""

import torch

KIND = "crash"
INPUTS = {"logits": "b n v", "label": "int<v> b n"}
OUTPUT = ""
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "n": 1, "v": 1}
FAILS_AT = {"b": 1, "n": 1, "v": 2}


def buggy(logits, label):
    return torch.nn.functional.cross_entropy(logits, label)


def fixed(logits, label):
    return torch.nn.functional.cross_entropy(logits.movedim(2, 1), label)
