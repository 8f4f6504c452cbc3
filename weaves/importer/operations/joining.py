"""Joining tensors, and repeating one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch

from weaves.importer import algebra, layouts, movement, views
from weaves.importer.constants import lifted
from weaves.importer.extents import contents, extent, extents, greatest, need_at_least
from weaves.importer.operations.reshaping import at_least_rank, flatten
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.pointwise import cast
from weaves.importer.registry import operation
from weaves.importer.signals import Unsupported
from weaves.importer.values import Extent, Value, dim_of
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import all_of, any_of, at_least, equal
from weaves.spec.sizes import ONE, ZERO, Size


def _promoted(tensors: Sequence[Value]) -> list[Value]:
    if not tensors:
        current().fail("there must be at least one tensor")
    dtype = reduce(torch.promote_types, (x.dtype for x in tensors))
    return [cast(x, dtype) for x in tensors]


def _common(parts: Sequence[Value], but: int | None = None) -> list[Axis]:
    """The axes that all of `parts` must have."""
    dims = list(parts[0].dims)
    for x in parts[1:]:
        if x.rank != len(dims):
            if any(dim.is_ellipsis for dim in (*dims, *x.dims)):
                raise Unsupported("this depends on how many axes `...` stands for")
            current().fail(f"{parts[0]} and {x} differ in their number of dimensions")
        dims = [
            a if i == but else matched(a, b, f"dimension {i}")
            for i, (a, b) in enumerate(zip(dims, x.dims))
        ]
    return dims


@operation("cat", "concat", "concatenate", layout="own", any_rank=True)
def cat(tensors: Sequence[Value], dim: Extent = 0) -> Value:
    path, parts = current(), _promoted(tensors)
    if any(not x.rank for x in parts):
        path.fail("a tensor with no dimensions cannot be concatenated")
    vectors = [x for x in parts if x.rank == 1 and not x.dims[0].is_ellipsis]
    if others := [x for x in parts if x not in vectors]:
        for x in vectors:  # an empty vector is passed over, whatever the others' shape
            path.need(
                equal(x.numel, 0), f"{x} and {others[0]} differ in their number of dimensions"
            )
        parts = others
    elif dim not in (0, -1) and all(layouts.is_empty(x.sizes) for x in parts):
        dim = 0
    at = parts[0].position(dim)
    dims = _common(parts, at)
    result = algebra.concatenated(parts, at, dims) if parts[1:] else parts[0].with_dims(dims)
    result.layout = layouts.suggested(result.sizes, [(x.sizes, x.layout) for x in tensors])
    return result


@operation("stack", layout="own", any_rank=True)
def stack(tensors: Sequence[Value], dim: Extent = 0) -> Value:
    parts = _promoted(tensors)
    at, dims = parts[0].position(dim, extra=1), _common(parts)
    raised = [views.unsqueeze(x, at) for x in parts]
    result = algebra.concatenated(raised, at, (*dims[:at], UNIT, *dims[at:]))
    sizes, last = result.sizes, at == len(dims)
    # Before the last axis, PyTorch concatenates the tensors as they are and then splits that axis.
    joined = sizes if last else (*sizes[:at], sizes[at] * sizes[at + 1], *sizes[at + 2 :])
    layout = layouts.suggested(joined, [(x.sizes, x.layout) for x in (raised if last else parts)])
    result.layout = layout if last else layouts.split(joined, layout, sizes)
    return result


@operation("hstack", layout="own")
def hstack(tensors: Sequence[Value]) -> Value:
    parts = [at_least_rank(x, 1) for x in tensors]
    return cat(parts, int(bool(parts) and parts[0].rank > 1))


@operation("vstack", "row_stack", layout="own")
def vstack(tensors: Sequence[Value]) -> Value:
    return cat([at_least_rank(x, 2) for x in tensors], 0)


@operation("dstack", layout="own")
def dstack(tensors: Sequence[Value]) -> Value:
    return cat([at_least_rank(x, 3) for x in tensors], 2)


@operation("column_stack", layout="own")
def column_stack(tensors: Sequence[Value]) -> Value:
    return hstack([views.reshape(x, (x.numel, ONE), True) if x.rank < 2 else x for x in tensors])


def _repeated(x: Value, counts: Sequence[Size], inner: bool) -> Value:
    """Each axis of `x` merged with a new one of its count, which varies faster if `inner`."""
    spread: list[Axis] = []
    picks, dims = [], []
    for axis, count in zip(x.dims, counts):
        pair = [axis] if count == ONE else [dim_of(count), axis][:: -1 if inner else 1]
        picks.append(len(spread) + (0 if inner else len(pair) - 1))
        spread += pair
        dims.append(movement.merged(pair))
    return movement.reshaped(movement.routed(x, spread, picks), dims)


@operation("repeat", layout="contiguous")
def repeat(input: Value, *sizes: Any, repeats: Any = None) -> Value:
    counts = extents(sizes, repeats)
    if len(counts) < input.rank:
        current().fail(f"{len(counts)} counts are given for a tensor of {input.rank} dimensions")
    dims = (*[UNIT] * (len(counts) - input.rank), *input.dims)
    allowed = (any_of(at_least(count, 0), equal(dim.size, 0)) for count, dim in zip(counts, dims))
    current().need(all_of(*allowed), "the counts must be at least 0")
    counts = tuple(greatest(count, ZERO) for count in counts)
    return _repeated(movement.stretched(input, dims), counts, inner=False)


@operation("tile", layout="contiguous")
def tile(input: Value, *sizes: Any, dims: Any = None) -> Value:
    counts = extents(sizes, dims)
    return repeat(input, (*[ONE] * (input.rank - len(counts)), *counts))


@operation("repeat_interleave", layout="contiguous", any_rank=True)
def repeat_interleave(
    input: Value, repeats: Any = None, dim: Extent | None = None, *, output_size: Any = None
) -> Value:
    if repeats is None:
        result = lifted(_positions_repeated(contents(input)))
        at = 0
    else:
        x = flatten(input) if dim is None else input
        if not x.rank:
            current().fail("a tensor with no dimensions has none to repeat along")
        at = x.position(dim or 0)
        result = _interleaved(x, repeats, at)
    if output_size is not None:
        current().need(equal(result.sizes[at], extent(output_size)), "`output_size` is wrong")
    return result


def _interleaved(x: Value, repeats: Any, at: int) -> Value:
    if isinstance(repeats, Value):
        if repeats.rank > 1 or repeats.dtype not in (torch.int32, torch.int64):
            current().fail("`repeats` must be an integer or a vector of them")
        if repeats.numel != ONE:
            counts = contents(repeats)
            current().need(equal(x.sizes[at], len(counts)), "there must be one count an element")
            positions = lifted(_positions_repeated(counts))
            return algebra.taken(x, positions, at)
    count = extent(repeats)
    need_at_least(0, [count], "the count")
    return _repeated(x, [count if i == at else ONE for i in range(x.rank)], inner=True)


def _positions_repeated(counts: torch.Tensor) -> torch.Tensor:
    try:
        return torch.repeat_interleave(counts)
    except RuntimeError as error:
        current().fail(str(error).split("\n")[0])
