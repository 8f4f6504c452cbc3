"""Views that regroup, add or drop axes, and questions about strides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from weaves.importer import layouts, movement, views
from weaves.importer.extents import extents, listed
from weaves.importer.layouts import Layout
from weaves.importer.path import current
from weaves.importer.registry import operation
from weaves.importer.signals import Unsupported
from weaves.importer.values import Extent, Value
from weaves.spec.arrays import UNIT
from weaves.spec.sizes import Size

_FORMAT_RANKS = {torch.channels_last: 4, torch.channels_last_3d: 5}


@operation("view", layout="own", any_rank=True)
def view(input: Value, *sizes: Any, size: Any = None, dtype: torch.dtype | None = None) -> Value:
    dtype = sizes[0] if sizes and isinstance(sizes[0], torch.dtype) else dtype
    if dtype is None:
        return views.reshape(input, views.inferred(input, extents(sizes, size)), copies=False)
    if dtype != input.dtype:
        raise Unsupported("reading a tensor's bits as another dtype is not followed")
    return views.same_view(input)


@operation("reshape", layout="own", any_rank=True)
def reshape(input: Value, *sizes: Any, shape: Any = None) -> Value:
    return views.reshape(input, views.inferred(input, extents(sizes, shape)), copies=True)


@operation("view_as", layout="own")
def view_as(input: Value, other: Value) -> Value:
    return view(input, other.sizes)


@operation("reshape_as", layout="own")
def reshape_as(input: Value, other: Value) -> Value:
    return reshape(input, other.sizes)


@operation("flatten", layout="own", any_rank=True)
def flatten(input: Value, start_dim: Extent = 0, end_dim: Extent = -1) -> Value:
    first, last = input.position(start_dim), input.position(end_dim)
    if first > last:
        current().fail("`start_dim` comes after `end_dim`")
    if input.rank and first == last:
        return input
    merged = movement.merged(input.dims[first : last + 1])
    dims = (*input.dims[:first], merged, *input.dims[last + 1 :])
    result = views.reshape(input, tuple(dim.size for dim in dims), copies=True, dims=dims)
    result.inserted = frozenset(i for i in input.inserted if i + input.rank > last)
    return result


@operation("ravel", layout="own", any_rank=True)
def ravel(input: Value) -> Value:
    return view(views.contiguous(input), input.numel)


@operation("unflatten", "python.unflatten", layout="own", any_rank=True)
def unflatten(input: Value, dim: Extent, sizes: Sequence[Extent]) -> Value:
    at = input.position(dim)
    if not input.rank or not sizes:
        current().fail("there must be a dimension to split, and sizes to split it into")
    axis = input.dims[at : at + 1]
    parts = views.regrouped(axis, views.inferred_for(axis, extents(sizes)))
    dims = (*input.dims[:at], *parts, *input.dims[at + 1 :])
    return views.reshape(input, tuple(dim.size for dim in dims), copies=False, dims=dims)


@operation("squeeze", layout="own", any_rank=True)
def squeeze(input: Value, *dims: Any, dim: Any = None) -> Value:
    chosen = listed(dims, dim) if dims or dim is not None else range(input.rank)
    places = [i for i in input.positions(chosen) if input.rank and layouts.is_one(input.sizes[i])]
    return views.squeeze(input, places)


@operation("unsqueeze", layout="own", any_rank=True)
def unsqueeze(input: Value, dim: Extent) -> Value:
    return views.unsqueeze(input, input.position(dim, extra=1))


@operation("squeeze_", layout="own", any_rank=True)
def squeeze_(input: Value, *dims: Any, dim: Any = None) -> Value:
    return views.become(input, squeeze(input, *dims, dim=dim))


@operation("unsqueeze_", layout="own", any_rank=True)
def unsqueeze_(input: Value, dim: Extent) -> Value:
    return views.become(input, unsqueeze(input, dim))


def at_least_rank(x: Value, rank: int) -> Value:
    """`torch.atleast_1d`, `2d` or `3d` of one tensor."""
    if rank == 1 and not x.rank:
        return views.reshape(x, (UNIT.size,), copies=True)
    while x.rank < rank:
        x = views.unsqueeze(x, 2 if x.rank == 2 else 0)
    return x


def _register_at_least(rank: int) -> None:
    @operation(f"atleast_{rank}d", layout="own")
    def function(input: Value | Sequence[Value]) -> Value | tuple[Value, ...]:
        if isinstance(input, Value):
            return at_least_rank(input, rank)
        return tuple(at_least_rank(x, rank) for x in input)


for _rank in (1, 2, 3):
    _register_at_least(_rank)


@operation("contiguous", layout="own", any_rank=True)
def contiguous(input: Value, memory_format: torch.memory_format = torch.contiguous_format) -> Value:
    if memory_format == torch.contiguous_format:
        return views.contiguous(input)
    if is_contiguous(input, memory_format):
        return input
    if input.rank != _FORMAT_RANKS.get(memory_format):
        current().fail(f"a tensor of {input.rank} dimensions cannot be put in {memory_format}")
    result = input.copy()
    result.layout = layouts.channels_last(input.sizes)
    return result


@operation("is_contiguous", layout="own", any_rank=True)
def is_contiguous(
    input: Value, memory_format: torch.memory_format = torch.contiguous_format
) -> bool:
    if memory_format not in _FORMAT_RANKS:
        return layouts.is_contiguous(input.sizes, input.layout)
    layout = _of_known_rank(input)
    return input.rank == _FORMAT_RANKS[memory_format] and layouts.is_channels_last(
        input.sizes, layout
    )


@operation("stride", layout="own")
def stride(input: Value, dim: Extent | None = None) -> Size | tuple[Size, ...]:
    if dim is None:
        return input.layout.strides
    if not input.rank:
        current().fail("a tensor with no dimensions has no stride")
    at = input.position(dim)
    return input.layout.strides[at]


@operation("storage_offset", layout="own")
def storage_offset(input: Value) -> Size:
    views.owner(input)
    return input.layout.placement.offset


def _of_known_rank(x: Value) -> Layout:
    if any(dim.is_ellipsis for dim in x.dims):
        raise Unsupported("this depends on how many axes `...` stands for")
    return x.layout
