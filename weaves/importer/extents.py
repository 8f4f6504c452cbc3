"""Sizes among an operation's arguments, and the arithmetic of slices."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch

from weaves.importer.path import current
from weaves.importer.signals import Unsupported
from weaves.importer.values import Value
from weaves.spec.conditions import all_of, at_least, at_most
from weaves.spec.sizes import ONE, ZERO, Size, ceiling, maximum, minimum


def contents(x: Value) -> torch.Tensor:
    """The elements of `x`, on which a shape depends."""
    if (known := current().concrete.get(x.wire)) is None:
        raise Unsupported(f"`{current().operation}` gives a shape that depends on data")
    return known


def extent(argument: Any) -> Size:
    """An integer argument, which may be a size or a tensor of one known element."""
    if isinstance(argument, Size):
        return argument
    if isinstance(argument, Value) and not argument.dtype.is_floating_point:
        return Size.of(int(contents(argument)))
    if isinstance(argument, Integral):
        return Size.of(int(argument))
    raise Unsupported(f"`{current().operation}` is not followed with {argument!r} for an integer")


def listed(arguments: Sequence[Any], keyword: Any = None) -> list[Any]:
    """The items of `f(a, b)`, of `f((a, b))` or of `f(keyword=(a, b))`."""
    given = arguments if keyword is None else (keyword,)
    return list(given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given)


def extents(arguments: Sequence[Any], keyword: Any = None) -> tuple[Size, ...]:
    return tuple(map(extent, listed(arguments, keyword)))


def need_at_least(bound: int, sizes: Sequence[Size], what: str) -> None:
    claim = all_of(*(at_least(size, bound) for size in sizes if bound or not size.var))
    current().need(claim, f"{what} must be {'positive' if bound else 'at least 0'}")


def is_negative(size: Size) -> bool:
    return not size.var and not current().decide(at_least(size, 0))


def least(a: Size, b: Size) -> Size:
    """The smaller size, written as one of the two where that is proved."""
    if current().knows(at_most(a, b)):
        return a
    return b if current().knows(at_most(b, a)) else minimum(a, b)


def greatest(a: Size, b: Size) -> Size:
    if current().knows(at_least(a, b)):
        return a
    return b if current().knows(at_least(b, a)) else maximum(a, b)


def clipped(
    size: Size, start: Size | None, stop: Size | None, step: Size = ONE
) -> tuple[Size, Size]:
    """Where a Python slice with a positive `step` starts on an axis of `size`, and its length."""

    def inside(bound: Size) -> Size:
        if bound == ZERO:
            return bound
        return greatest(bound + size, ZERO) if is_negative(bound) else least(bound, size)

    first = ZERO if start is None else inside(start)
    span = size - first if stop is None else inside(stop) - first
    if stop is not None and first != ZERO:
        span = greatest(span, ZERO)
    return first, ceiling(span, step)
