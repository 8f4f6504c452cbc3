"""Indexing with a full slice and an action vector reads every sample's action from every row."""

KIND = "silent"
INPUTS = {"values": "b a", "action": "int<a> b 1", "goal": "b 1"}
OUTPUT = "b"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 1, "a": 4}
FAILS_AT = {"b": 2, "a": 1}


def buggy(values, action, goal):
    return (values[:, action] - goal).square().flatten()


def fixed(values, action, goal):
    return (values.gather(1, action) - goal).square().flatten()
