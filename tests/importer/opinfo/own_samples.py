"""Samples for the operations that OpInfo lacks."""


def own_entries():
    return []
