"""Noticing the chance that a term does not have: any that is not from torch's generators."""

from __future__ import annotations

import os
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from weaves.comparison.census import all_generators
from weaves.importer import frames
from weaves.importer.generators import DRAWS, state_of
from weaves.spec.caching import collector_paused

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")
_CLOCK_IDS = frozenset(id(getattr(time, name + unit)) for name in _CLOCKS for unit in ("", "_ns"))


@contextmanager
def chance_noted(reasons: list[str]) -> Iterator[None]:
    """Add to `reasons` if the block draws from a generator that is there or that it makes.

    One that is there shows it by its state, since a profiler does not see NumPy's native draws.
    One that is made is seen in the calls, if it is Python's or is seeded by the system or the
    clock; with a fixed seed, NumPy's gives constants.
    """

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event != "c_call" or function.__name__ == "getstate":
            return
        if function is os.urandom or issubclass(type(function.__self__), random.Random):
            reasons.append(DRAWS)
        elif id(function) in _CLOCK_IDS and frames.is_users(frame):
            reasons.append("it reads the clock")

    generators = all_generators()
    before = list(map(state_of, generators))
    profiler: Any = sys.getprofile()
    with collector_paused():  # whose callbacks, such as Hypothesis has, may read the clock
        try:
            sys.setprofile(watch)
            yield
        finally:
            if hasattr(profiler, "enable"):  # cProfile's, which is no function
                profiler.enable()
            else:
                sys.setprofile(profiler)
    if list(map(state_of, generators)) != before:
        reasons.append(DRAWS)
