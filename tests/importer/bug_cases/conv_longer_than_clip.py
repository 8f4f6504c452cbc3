"""After a strided layer a short clip has fewer frames left than the next kernel needs."""

import torch

KIND = "crash"
INPUTS = {"clip": "b c t", "first": "e c 3", "second": "f e 3"}
OUTPUT = "b f"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "c": 3, "t": 16, "e": 4, "f": 5}
FAILS_AT = {"b": 1, "c": 1, "t": 1, "e": 1, "f": 1}


def buggy(clip, first, second):
    y = torch.nn.functional.conv1d(clip, first, stride=2).relu()
    return torch.nn.functional.conv1d(y, second).mean(2)


def fixed(clip, first, second):
    clip = torch.nn.functional.pad(clip, (0, max(0, 7 - clip.shape[2])))
    y = torch.nn.functional.conv1d(clip, first, stride=2).relu()
    return torch.nn.functional.conv1d(y, second).mean(2)
