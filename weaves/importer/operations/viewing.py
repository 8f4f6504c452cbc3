"""Views that reorder, stretch or pick from axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weaves.importer import layouts, movement, pairing, views
from weaves.importer.extents import (
    extent,
    extents,
    greatest,
    is_negative,
    least,
    listed,
    need_at_least,
)
from weaves.importer.layouts import Layout, Placement, Sizes
from weaves.importer.path import current
from weaves.importer.registry import operation
from weaves.importer.subscripts import selected
from weaves.importer.values import Extent, Value, dim_of
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import all_of, any_of, at_least, at_most, equal
from weaves.spec.sizes import ONE, ZERO, Size, total


@operation("permute", layout="own")
def permute(input: Value, *order: Any, dims: Any = None) -> Value:
    given = listed(order, dims)
    if len(given) != input.rank:
        current().fail(f"{len(given)} dimensions are given for a tensor of {input.rank}")
    return views.permute(input, input.positions(given))


@operation("transpose", "swapdims", layout="own", any_rank=True)
def transpose(input: Value, dim0: Extent, dim1: Extent) -> Value:
    a, b = input.position(dim0), input.position(dim1)
    return views.permute(input, [b if i == a else a if i == b else i for i in range(input.rank)])


@operation("swapaxes", layout="own", any_rank=True)
def swapaxes(input: Value, axis0: Extent, axis1: Extent) -> Value:
    return transpose(input, axis0, axis1)


@operation("T", layout="own")
def reversed_axes(input: Value) -> Value:
    return views.permute(input, range(input.rank)[::-1])


@operation("t", layout="own")
def t(input: Value) -> Value:
    if input.rank > 2:
        current().fail(f"it takes at most 2 dimensions, not {input.rank}")
    return reversed_axes(input)


@operation("mT", "mH", "adjoint", layout="own", any_rank=True)
def matrix_transpose(input: Value) -> Value:
    return transpose(input, -2, -1) if input.rank else views.same_view(input)


@operation("H", layout="own")
def hermitian(input: Value) -> Value:
    if input.rank not in (0, 2):
        current().fail(f"it takes a matrix, not {input.rank} dimensions")
    return reversed_axes(input)


@operation("transpose_", "swapdims_", "swapaxes_", layout="own", any_rank=True)
def transpose_(input: Value, dim0: Extent, dim1: Extent) -> Value:
    return views.become(input, transpose(input, dim0, dim1))


@operation("t_", layout="own")
def t_(input: Value) -> Value:
    return views.become(input, t(input))


@operation("movedim", "moveaxis", layout="own", any_rank=True)
def movedim(input: Value, source: Any, destination: Any) -> Value:
    sources, targets = input.positions(source), input.positions(destination)
    if len(sources) != len(targets):
        current().fail("`source` and `destination` differ in length")
    moving = dict(zip(targets, sources))
    staying = (i for i in range(input.rank) if i not in sources)
    return views.permute(
        input, [moving[i] if i in moving else next(staying) for i in range(input.rank)]
    )


@operation("expand", "broadcast_to", layout="own")
def expand(input: Value, *sizes: Any, size: Any = None, implicit: bool = False) -> Value:
    path, wanted = current(), extents(sizes, size)
    extra = len(wanted) - input.rank
    if extra < 0:
        path.fail(f"{len(wanted)} sizes are given for a tensor of {input.rank} dimensions")
    need_at_least(0, wanted[:extra], "the size of a new dimension")
    dims = [*map(dim_of, wanted[:extra]), *map(_expanded, input.dims, wanted[extra:])]
    return views.expand(input, dims)


def _expanded(axis: Axis, size: Size) -> Axis:
    if size == axis.size or views.is_open(size):
        return axis
    need_at_least(0, [size], "a size")
    pairing.stretches_to((axis,), (dim_of(size),), "the tensor")
    return dim_of(size)


@operation("expand_as", layout="own")
def expand_as(input: Value, other: Value) -> Value:
    pairing.stretches_to(input.dims, other.dims, "the tensor")
    return views.expand(input, other.dims)


@operation("broadcast_tensors", layout="own")
def broadcast_tensors(tensors: Sequence[Value]) -> tuple[Value, ...]:
    dims = pairing.broadcast(tensors) if tensors else ()
    return tuple(views.expand(x, dims) for x in tensors)


@operation("python.meshgrid", layout="own")
def meshgrid(*given: Any, indexing: str | None = None) -> tuple[Value, ...]:
    path, tensors = current(), listed(given)
    if not tensors or any(x.rank > 1 or x.dtype != tensors[0].dtype for x in tensors):
        path.fail("it takes scalars or vectors of one dtype")
    if indexing not in (None, "ij", "xy"):
        path.fail(f'`indexing` must be "ij" or "xy", not {indexing!r}')
    order = list(range(len(tensors)))
    if indexing == "xy":
        order[:2] = order[:2][::-1]
    dims = [tensors[i].dims[0] if tensors[i].rank else UNIT for i in order]

    def spread(x: Value, at: int) -> Value:
        own = [dim if i == at else UNIT for i, dim in enumerate(dims)]
        return views.expand(views.reshape(x, tuple(dim.size for dim in own), False, own), dims)

    return tuple(map(spread, tensors, order))


def axis_of(x: Value, dim: Extent) -> int:
    """`x.position(dim)`, for an operation that takes no scalar."""
    if not x.rank:
        current().fail("it cannot be applied to a tensor with no dimensions")
    return x.position(dim)


@operation("narrow", layout="own", any_rank=True)
def narrow(input: Value, dim: Extent, start: Any, length: Extent) -> Value:
    path, at = current(), axis_of(input, dim)
    size, first, count = input.sizes[at], extent(start), extent(length)
    need_at_least(0, [count], "the length")
    first = first + size if is_negative(first) else first
    path.need(
        all_of(at_least(first, 0), at_most(first + count, size)),
        f"{path.show(count)} elements from {path.show(first)} do not fit in {path.show(size)}",
    )
    return views.narrow(input, at, first, count)


@operation("select", layout="own", any_rank=True)
def select(input: Value, dim: Extent, index: Extent) -> Value:
    return selected(input, axis_of(input, dim), extent(index))


@operation("diagonal", layout="own", any_rank=True)
def diagonal(input: Value, offset: Extent = 0, dim1: Extent = 0, dim2: Extent = 1) -> Value:
    a, b = input.positions((dim1, dim2))
    shift, others = extent(offset), [i for i in range(input.rank) if i not in (a, b)]
    starts = {a: -shift, b: ZERO} if is_negative(shift) else {a: ZERO, b: shift}
    count = greatest(least(*(input.sizes[i] - starts[i] for i in (a, b))), ZERO)
    whole = shift == ZERO and input.dims[a] == input.dims[b]
    dims = (*(input.dims[i] for i in others), input.dims[a] if whole else Axis(count))
    formulas: list[movement.Formula] = [
        ({len(others): 1}, starts[i]) if i in starts else ({others.index(i): 1}, 0)
        for i in range(input.rank)
    ]

    def place(strides: Sizes, base: Size) -> Placement:
        if shift != ZERO and not layouts.is_empty((count,)):
            base += total(strides[i] * start for i, start in starts.items())
        return Placement((*(strides[i] for i in others), strides[a] + strides[b]), base)

    return views.view_of(input, lambda x: movement.reindexed(x, dims, formulas), place)


@operation("linalg_diagonal", layout="own", any_rank=True)
def last_diagonal(
    input: Value, *, offset: Extent = 0, dim1: Extent = -2, dim2: Extent = -1
) -> Value:
    return diagonal(input, offset, dim1, dim2)


@operation("unfold", layout="own")
def unfold(input: Value, dimension: Extent, size: Extent, step: Extent) -> Value:
    path, at, rank = current(), input.position(dimension), input.rank
    width, hop, length = extent(size), extent(step), input.sizes[at] if rank else ONE
    need_at_least(0, [width], "the window's size")
    need_at_least(1, [hop], "the step")
    path.need(
        at_most(width, length),
        f"a window of {path.show(width)} does not fit in {path.show(length)}",
    )
    dims = [Axis((length - width) // hop + 1) if i == at else d for i, d in enumerate(input.dims)]
    formulas = movement.kept(rank, {at: ({at: hop, rank: 1}, 0)})

    def place(strides: Sizes, offset: Size) -> Placement:
        outer = (stride * hop if i == at else stride for i, stride in enumerate(strides))
        return Placement((*outer, strides[at] if rank else ONE), offset)

    return views.view_of(
        input,
        lambda x: movement.reindexed(x, (*dims, width), formulas),
        place,
        overlaps=not path.knows(at_most(width, hop)),
    )


@operation("as_strided", layout="own")
def as_strided(
    input: Value, size: Sequence[Extent], stride: Sequence[Extent], storage_offset: Any = None
) -> Value:
    path, sizes, strides = current(), extents(size), extents(stride)
    if len(sizes) != len(strides):
        path.fail("the sizes and the strides differ in length")
    owner = views.owner(input)
    offset = input.layout.placement.offset if storage_offset is None else extent(storage_offset)
    need_at_least(0, (*sizes, *strides, offset), "sizes, strides and the offset")
    order = layouts.storage_order(owner.sizes, owner.layout)
    last = offset + total((n - 1) * step for n, step in zip(sizes, strides))
    path.need(
        any_of(at_most(last + 1, owner.numel), *(equal(n, 0) for n in sizes)),
        f"the view reaches past the {path.show(owner.numel)} elements in memory",
    )

    def derive(x: Value) -> Value:
        memory = movement.reshaped(movement.permuted(x, order), [Axis(x.numel)])
        return movement.reindexed(memory, sizes, [(dict(enumerate(strides)), offset)])

    result = views.view_of(owner, derive, Placement, overlaps=True)
    result.layout = Layout(lambda: Placement(strides, offset))
    return result


@operation("as_strided_", layout="own")
def as_strided_(
    input: Value, size: Sequence[Extent], stride: Sequence[Extent], storage_offset: Any = None
) -> Value:
    return views.become(input, as_strided(input, size, stride, storage_offset))
