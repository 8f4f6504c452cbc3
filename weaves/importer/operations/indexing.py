"""Reading elements by their positions."""

from __future__ import annotations

from typing import Any

import torch

from weaves.importer import algebra, layouts, movement, pairing, subscripts, views
from weaves.importer.layouts import Layout, Placement
from weaves.importer.path import current
from weaves.importer.pointwise import full
from weaves.importer.registry import operation
from weaves.importer.values import Extent, Value
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import Condition, all_of, any_of, at_least, at_most, equal
from weaves.spec.sizes import ONE, ZERO


@operation("__getitem__", layout="own", any_rank=True)
def getitem(input: Value, key: Any) -> Value:
    view, tensors = subscripts.viewed(input, key)
    if not tensors:
        return view
    tensors = subscripts.without_masks(view, tensors)
    found = subscripts.lookup(view, tensors)
    result = algebra.taken(found.table, found.index, found.at)
    result.layout = _looked_up(view, list(tensors.values()), found)
    after = found.table.rank - found.at - 1
    trailing = [i - view.rank for i in found.order[view.rank - after :]]
    result.inserted = frozenset(
        [i for i, own in enumerate(trailing, -after) if own in view.inserted]
        + [i - after for x in tensors.values() for i in x.inserted if found.index.sizes[i] == ONE]
    )
    return result


def _looked_up(x: Value, indices: list[Value], found: subscripts.Lookup) -> Layout:
    """As of an elementwise operation on the indices and on `x`, held still along their axes."""
    sizes, at, count = tuple(dim.size for dim in found.dims), found.at, found.index.rank
    dense = all(value.layout.dense for value in (x, *indices))
    plain = all(value.layout.plain for value in (x, *indices))
    padded = (*[ONE] * at, *found.index.sizes, *[ONE] * (len(sizes) - at - count))
    whole, source = found.index.sizes, x.layout

    def still() -> Placement:
        strides = [source.strides[i] for i in found.order]
        return Placement((*strides[:at], *[ZERO] * count, *strides[at + len(indices) :]))

    spread = [
        layouts.split(whole, layouts.expanded(index.sizes, index.layout, whole), padded)
        for index in indices
    ]
    layout = layouts.elementwise(sizes, [(sizes, Layout(still)), *((padded, s) for s in spread)])

    def work_out() -> Placement:
        usual = plain and not layouts.is_empty(sizes)
        return (layouts.contiguous(sizes) if usual else layout).placement

    return Layout(work_out, dense, plain)


def need_integers(index: Value, *dtypes: torch.dtype) -> None:
    allowed = dtypes or (torch.int64, torch.int32)
    if index.dtype not in allowed:
        current().fail(f"the index must be of {' or '.join(map(str, allowed))}, not {index.dtype}")


def with_an_axis(x: Value) -> Value:
    """`x`, or a vector of its one element if it is a scalar."""
    return x if x.rank else movement.with_unit(x, 0)


def index_vector(index: Value) -> Value:
    if index.rank > 1:
        current().fail(f"the index must be a vector, not {index}")
    return with_an_axis(index)


@operation("index_select", layout="contiguous", any_rank=True)
def index_select(input: Value, dim: Extent, index: Value) -> Value:
    path, at, table = current(), input.position(dim), with_an_axis(input)
    need_integers(index)
    index = index_vector(index)
    index.position(0)  # its one axis may not be `...`
    if not input.rank:
        path.need(equal(index.numel, 1), "a scalar takes exactly one index")
    result = algebra.taken(table, subscripts.positions(index, table.sizes[at]), at)
    return result if input.rank else movement.without_units(result, [0])


def reaches(index: Value, x: Value, but: int | None = None) -> Condition:
    """That `index` has the rank of `x`, and is no longer on any axis `but` one."""
    if index.rank != x.rank:
        return any_of()
    return all_of(
        *(at_most(a, b) for i, (a, b) in enumerate(zip(index.sizes, x.sizes)) if i != but)
    )


def cropped(x: Value, dims: tuple[Axis, ...], but: int | None = None) -> Value:
    """The corner of `x` with the sizes of `dims`, on every axis `but` one."""
    wanted = tuple(x.dims[i] if i == but else dim for i, dim in enumerate(dims))
    if tuple(dim.size for dim in wanted) == x.sizes:
        return x.with_dims(wanted)
    return movement.reindexed(x, wanted, movement.kept(x.rank))


@operation("gather", layout="contiguous")
def gather(input: Value, dim: Extent, index: Value, *, sparse_grad: bool = False) -> Value:
    path, at = current(), input.position(dim)
    table, picks = with_an_axis(input), with_an_axis(index)
    if layouts.is_empty(index.sizes):
        return full(index.dims, 0, input.dtype)
    need_integers(index)
    path.need(
        reaches(picks, table, at),
        f"the index {index} must fit in {input}, apart from dimension {at}",
    )
    picks = algebra.as_position(picks, table.sizes[at])
    result = algebra.gathered(cropped(table, picks.dims, at), picks, at)
    return result if index.rank else movement.without_units(result, [0])


@operation("take", layout="contiguous")
def take(input: Value, index: Value) -> Value:
    need_integers(index, torch.int64)
    flat = movement.reshaped(input, [Axis(input.numel)])
    return algebra.taken(flat, algebra.as_position(index, input.numel, negative=True))


@operation("take_along_dim", layout="contiguous")
def take_along_dim(input: Value, indices: Value, dim: Extent | None = None) -> Value:
    path = current()
    need_integers(indices, torch.int64)
    if dim is None:
        flat = [views.reshape(x, (x.numel,), copies=False) for x in (input, indices)]
        return gather(flat[0], 0, flat[1])
    if input.rank != indices.rank:
        path.fail(f"{input} and the indices {indices} differ in their number of dimensions")
    at = input.position(dim)
    if not input.rank:
        path.fail("it cannot be applied to a tensor with no dimensions")
    dims = pairing.broadcast_dims(
        [(*x.dims[:at], UNIT, *x.dims[at + 1 :]) for x in (input, indices)]
    )
    table, picks = (
        movement.stretched(x, (*dims[:at], x.dims[at], *dims[at + 1 :])) for x in (input, indices)
    )
    size, low, high = input.sizes[at], picks.datatype.low, picks.datatype.high
    inside = low and high and path.knows(all_of(at_least(low, 0), at_most(high + 1, size)))
    if not inside and not layouts.is_empty(picks.sizes):
        path.need(at_least(size, 1), "an empty axis is indexed")
        picks = picks % size  # PyTorch wraps them round, however far out they are
    return gather(table, at, picks)
