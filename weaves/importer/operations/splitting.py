"""Splitting a tensor into views."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from weaves.importer import layouts, views
from weaves.importer.extents import clipped, contents, extent, extents, need_at_least
from weaves.importer.operations.viewing import axis_of
from weaves.importer.path import current
from weaves.importer.registry import operation
from weaves.importer.symbols import value_of
from weaves.importer.values import Extent, Value
from weaves.spec.conditions import any_of, at_least, equal
from weaves.spec.sizes import ZERO, Size, ceiling, total


def _pieces(x: Value, at: int, sizes: Sequence[Size]) -> tuple[Value, ...]:
    starts = accumulate(sizes, initial=ZERO)
    return tuple(views.narrow(x, at, start, size) for start, size in zip(starts, sizes))


def _even_pieces(x: Value, at: int, size: Size, count: int) -> tuple[Value, ...]:
    """`count` pieces of `size`, but for the last, which has what is left."""
    rest = x.sizes[at] - size * (count - 1)
    return _pieces(
        x, at, [*[size] * (count - 1), size if current().knows(equal(rest, size)) else rest]
    )


@operation("split", "unsafe_split", layout="own", any_rank=True)
def split(input: Value, split_size: Any, dim: Extent = 0) -> tuple[Value, ...]:
    if isinstance(split_size, list | tuple):
        return split_with_sizes(input, split_size, dim)
    path, at, size = current(), axis_of(input, dim), extent(split_size)
    length = input.sizes[at]
    need_at_least(0, [size], "the size of a piece")
    path.need(any_of(at_least(size, 1), equal(length, 0)), "pieces of size 0 need an empty axis")
    if layouts.is_empty((length,)):
        return _pieces(input, at, [length])
    count = length // size if length % size == ZERO else ceiling(length, size)
    return _even_pieces(input, at, size, value_of(count))


@operation("split_with_sizes", "unsafe_split_with_sizes", layout="own", any_rank=True)
def split_with_sizes(
    input: Value, split_sizes: Sequence[Extent], dim: Extent = 0
) -> tuple[Value, ...]:
    path, at, sizes = current(), axis_of(input, dim), extents(split_sizes)
    need_at_least(0, sizes, "the sizes of the pieces")
    path.need(
        equal(total(sizes), input.sizes[at]),
        f"the pieces add up to {path.show(total(sizes))}, not to {path.show(input.sizes[at])}",
    )
    return _pieces(input, at, sizes)


@operation("chunk", "unsafe_chunk", layout="own", any_rank=True)
def chunk(input: Value, chunks: Extent, dim: Extent = 0) -> tuple[Value, ...]:
    path, at = current(), axis_of(input, dim)
    need_at_least(1, [extent(chunks)], "the number of chunks")
    length, count = input.sizes[at], value_of(extent(chunks))
    if layouts.is_empty((length,)):
        return _pieces(input, at, [ZERO] * count)
    size = ceiling(length, count)
    while not path.decide(at_least(length, size * (count - 1) + 1)):
        count -= 1
    return _even_pieces(input, at, size, count)


@operation("tensor_split", layout="own", any_rank=True)
def tensor_split(
    input: Value, indices_or_sections: Any = None, dim: Extent = 0, **spelled: Any
) -> tuple[Value, ...]:
    at, cuts = axis_of(input, dim), _cuts(indices_or_sections, spelled)
    length = input.sizes[at]
    if isinstance(cuts, list | tuple):
        bounds = [None, *map(extent, cuts), None]
        ranges = (clipped(length, *ends) for ends in zip(bounds, bounds[1:]))
        return tuple(views.narrow(input, at, start, size) for start, size in ranges)
    need_at_least(1, [extent(cuts)], "the number of sections")
    count = value_of(extent(cuts))
    sizes = [ceiling(length - i, count) for i in range(count - 1)]
    return _pieces(input, at, [*sizes, length // count])


def _cuts(given: Any, spelled: dict[str, Any]) -> Any:
    """The one argument that says where to cut, under whichever of its names."""
    (cuts,) = [given] if given is not None else spelled.values()
    if not isinstance(cuts, Value):
        return cuts
    if cuts.dtype != torch.int64 or cuts.rank > 1:
        current().fail("the places to cut at must be a scalar or a vector of int64")
    return contents(cuts).tolist()


def _register_split(name: str, dim: int, least_rank: int) -> None:
    @operation(name, layout="own")
    def function(input: Value, given: Any = None, **spelled: Any) -> tuple[Value, ...]:
        path, at, cuts = current(), min(dim, input.rank - 1), _cuts(given, spelled)
        if input.rank < least_rank:
            path.fail(f"it takes at least {least_rank} dimensions, not {input.rank}")
        if not isinstance(cuts, list | tuple):
            need_at_least(1, [extent(cuts)], "the number of sections")
            message = f"axis `{input.dims[at].render()}` does not split into {cuts} equal sections"
            path.need(equal(input.sizes[at] % extent(cuts), 0), message)
        return tensor_split(input, cuts, at)


_register_split("vsplit", 0, 2)
_register_split("hsplit", 1, 1)
_register_split("dsplit", 2, 3)


@operation("unbind", layout="own", any_rank=True)
def unbind(input: Value, dim: Extent = 0) -> tuple[Value, ...]:
    at = axis_of(input, dim)
    return tuple(views.select(input, at, i) for i in range(value_of(input.sizes[at])))
