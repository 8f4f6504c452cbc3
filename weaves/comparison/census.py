"""Every generator in the process, found without harm to what other threads are building."""

from __future__ import annotations

import ctypes
import gc
import random
from itertools import chain, compress, repeat
from operator import call
from typing import Any

import numpy as np

from weaves.checker.replay import OwnGenerator
from weaves.importer.generators import KINDS

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def all_generators() -> list[Any]:
    """Those that have a state and are not ours."""
    gc.unfreeze()  # frozen objects are not listed; to freeze again would take in all newer ones too
    return [
        generator
        for generator in _instances(KINDS)
        if not isinstance(generator, random.SystemRandom | OwnGenerator) and _is_made(generator)
    ]


def _instances(kinds: tuple[type, ...]) -> list[Any]:
    """In one native call, during which no other thread runs.

    The collector lists unfinished tuples too, and finishing one that is on a list is a
    `SystemError`. So the list is filled, searched and emptied by iterators that run no Python.
    """
    objects: list[Any] = []
    filling = map(objects.extend, map(call, [gc.get_objects]))
    matching = compress(objects, map(issubclass, map(type, objects), repeat(kinds)))
    emptying = map(call, [objects.clear])
    return list(chain(filling, matching, emptying))[1:-1]


def _is_made(generator: Any) -> bool:
    """Reading the state of one of NumPy's while it is still being seeded crashes the process."""
    if isinstance(generator, np.random.RandomState):
        return getattr(generator, "_bit_generator", True) is not None
    if not isinstance(generator, np.random.BitGenerator):
        return True
    if generator.capsule is None:
        return False
    # `bitgen_t` in NumPy's C API starts with the state and a function that draws from it.
    _, draw = (ctypes.c_void_p * 2).from_address(_pointer_in(generator.capsule, b"BitGenerator"))
    return draw is not None
