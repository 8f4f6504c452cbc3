"""Writing elements at their positions.

The core only adds at positions. Any other way to combine compares every position with every index,
and where several elements go to one place the last wins, as on the CPU.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from weaves.importer import algebra, layouts, movement, pairing, subscripts, views
from weaves.importer.operations.indexing import (
    cropped,
    index_vector,
    need_integers,
    reaches,
    with_an_axis,
)
from weaves.importer.path import current
from weaves.importer.pointwise import apply, arange, cast, full
from weaves.importer.registry import operation, probe
from weaves.importer.signals import Unsupported
from weaves.importer.values import Extent, Operand, Value
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import all_of, equal
from weaves.spec.sizes import ONE

_FOLDS = {"prod": "prod", "amax": "max", "amin": "min"}
_FUNCTIONS = {"prod": "mul", "amax": "maximum", "amin": "minimum"}


def _along(x: Value, at: int, rank: int) -> Value:
    """A vector as axis `at` among units."""
    return movement.routed(x, (x.dims[0] if i == at else UNIT for i in range(rank)), (at,))


def _combined(
    base: Value, index: Value, source: Value, at: int, how: str = "set", include_self: bool = True
) -> Value:
    """`base` with `source` sent to the positions `index` on axis `at`.

    `index` is in range. Its other axes are units or those of `base`, and those of `source` are the
    latter. A `source` with no axes is a value to set.
    """
    if layouts.is_empty((index.sizes[at],)):
        return base
    axis, dtype = Axis(base.sizes[at]), base.dtype
    with current().unsuspecting():
        if how == "sum" and include_self:
            return (base + algebra.scattered(source, index, at, axis)).with_dims(base.dims)
        hits = algebra.scattered(full(index.dims, 1), index, at, axis)
        if how in ("sum", "mean"):
            new = algebra.scattered(source, index, at, axis)
            new = base + new if include_self else new
            if how == "mean":
                count = apply("maximum", hits + int(include_self), 1)
                new = apply(
                    "div" if dtype.is_floating_point else "floordiv", new, count, dtype=dtype
                )
        elif how == "set":
            new = _last_sent(index, source, at, axis) if source.rank else source
        else:
            new = _folded(index, source, at, axis, how)
            new = apply(_FUNCTIONS[how], base, new) if include_self else new
        return apply("where", hits > 0, new, base, dtype=dtype).with_dims(base.dims)


def _sent_to(index: Value, at: int, axis: Axis) -> Value:
    """Whether each position, on a new axis before `at`, is the one in `index`."""
    return apply("eq", movement.with_unit(index, at), _along(arange(axis), at, index.rank + 1))


def _last_sent(index: Value, source: Value, at: int, axis: Axis) -> Value:
    turn = _along(arange(Axis(index.sizes[at])), at + 1, index.rank + 1)
    last = algebra.folded("max", apply("where", _sent_to(index, at, axis), turn, 0), [at + 1])
    dims = (*source.dims[:at], axis, *source.dims[at + 1 :])
    return algebra.gathered(source, movement.stretched(last, dims), at)


def _folded(index: Value, source: Value, at: int, axis: Axis, how: str) -> Value:
    """The elements that go elsewhere count as 1 in a product, and else as one that goes here."""
    neutral = (
        full((), 1, source.dtype)
        if how == "prod"
        else movement.with_unit(_last_sent(index, source, at, axis), at + 1)
    )
    spread = apply("where", _sent_to(index, at, axis), movement.with_unit(source, at), neutral)
    return algebra.folded(_FOLDS[how], spread, [at + 1])


def _number(value: Operand, like: Value) -> Value:
    if isinstance(value, int | float):
        probe(torch.Tensor.fill_, like, value)
    return full((), value, like.dtype)


def _need_dtype(source: Value, target: Value) -> None:
    if source.dtype != target.dtype:
        current().fail(f"{source.dtype} cannot be written into {target.dtype} without a cast")


def _shaped_as(result: Value, x: Value) -> Value:
    return result if x.rank else movement.without_units(result, [0])


def _scatter(
    input: Value, dim: Extent, index: Value, src: Operand, how: str, include_self: bool = True
) -> Value:
    path, at = current(), input.position(dim)
    base, picks = with_an_axis(input), with_an_axis(index)
    if isinstance(src, Value):
        _need_dtype(src, input)
    if layouts.is_empty(index.sizes):
        return input
    need_integers(index)
    path.need(
        reaches(picks, base, at),
        f"the index {index} must fit in {input}, apart from dimension {at}",
    )
    if isinstance(src, Value):
        path.need(reaches(picks, with_an_axis(src)), f"the index {index} must fit in {src}")
        source = cropped(with_an_axis(src), picks.dims)
    else:
        source = _number(src, input)
        source = source if how == "set" else movement.stretched(source, picks.dims)
    corner = cropped(base, picks.dims, at)
    picks = subscripts.positions(picks, base.sizes[at])
    result = _combined(corner, picks, source, at, how, include_self)
    for i in reversed(range(base.rank)):
        whole = cropped(base, (*corner.dims[:i], *base.dims[i:]))
        result = movement.spliced(whole, i, 0, result)
    return _shaped_as(result.with_dims(base.dims), input)


@operation("scatter", layout="contiguous")
def scatter(
    input: Value,
    dim: Extent,
    index: Value,
    src: Any = None,
    *,
    value: Any = None,
    reduce: str | None = None,
) -> Value:
    ways = {None: "set", "add": "sum", "multiply": "prod"}
    if reduce not in ways:
        current().fail('`reduce` must be "add" or "multiply"')
    return _scatter(input, dim, index, value if src is None else src, ways[reduce])


@operation("scatter_add", layout="contiguous")
def scatter_add(input: Value, dim: Extent, index: Value, src: Value) -> Value:
    return _scatter(input, dim, index, src, "sum")


@operation("scatter_reduce", layout="contiguous")
def scatter_reduce(
    input: Value, dim: Extent, index: Value, src: Value, reduce: str, *, include_self: bool = True
) -> Value:
    how = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if how not in ("sum", "mean", *_FOLDS) or (how, input.dtype) == ("mean", torch.bool):
        current().fail(f"there is no reduction {reduce!r} of {input.dtype}")
    return _scatter(input, dim, index, src, how, include_self)


def _by_slices(
    input: Value, at: int, index: Value, source: Value, how: str, include_self: bool = True
) -> Value:
    """Slice `i` of `source` along `at` goes to slice `index[i]` of `input`."""
    path, base, index = current(), with_an_axis(input), index_vector(index)
    _need_dtype(source, input)
    source = with_an_axis(source)
    if source.rank != base.rank:
        path.fail(f"{source} and {input} differ in their number of dimensions")
    for i, (own, its) in enumerate(zip(base.dims, source.dims)):
        pairing.matched(index.dims[0] if i == at else own, its, f"dimension {i} of the source")
    source = movement.resized(source, (*base.dims[:at], *index.dims, *base.dims[at + 1 :]))
    picks = _along(subscripts.positions(index, base.sizes[at]), at, base.rank)
    return _shaped_as(_combined(base, picks, source, at, how, include_self), input)


@operation("index_add", layout="contiguous")
def index_add(input: Value, dim: Extent, index: Value, source: Value, *, alpha: Any = 1) -> Value:
    need_integers(index)
    if bool(input.rank) != bool(source.rank):
        current().fail(f"{source} and {input} differ in their number of dimensions")
    if not (isinstance(alpha, int | float) and alpha == 1):
        source = source * _number(alpha, source)
    return _by_slices(input, input.position(dim), index, source, "sum")


@operation("index_reduce", layout="contiguous")
def index_reduce(
    input: Value,
    dim: Extent,
    index: Value,
    source: Value,
    reduce: str,
    *,
    include_self: bool = True,
) -> Value:
    need_integers(index)
    if reduce not in ("mean", *_FOLDS) or input.dtype == torch.bool:
        current().fail(f"there is no reduction {reduce!r} of {input.dtype}")
    if bool(input.rank) != bool(source.rank):
        current().fail(f"{source} and {input} differ in their number of dimensions")
    return _by_slices(input, input.position(dim), index, source, reduce, include_self)


@operation("index_copy", layout="contiguous")
def index_copy(input: Value, dim: Extent, index: Value, source: Value) -> Value:
    need_integers(index, torch.int64)
    return _by_slices(input, input.position(dim), index, source, "set")


@operation("index_fill", layout="preserve")
def index_fill(input: Value, dim: Extent, index: Value, value: Operand) -> Value:
    at, base = input.position(dim), with_an_axis(input)
    need_integers(index, torch.int64)
    if isinstance(value, Value) and value.rank:
        current().fail(f"the value must have no dimensions, not {value.rank}")
    picks = subscripts.positions(index_vector(index), base.sizes[at], negative=True)
    filled = _combined(base, _along(picks, at, base.rank), _number(value, input), at)
    return _shaped_as(filled, input)


def _put(x: Value, tensors: dict[int, Value], value: Value, accumulate: bool = False) -> Value:
    """`x` with `value` where the index `tensors` point."""
    (first, mask), *others = tensors.items()
    if not others and mask.dtype in subscripts.MASKS:
        subscripts.check_mask(x, first, mask)
        if (result := _put_by_mask(x, first, mask, value, accumulate)) is not None:
            return result
    _need_dtype(value, x)
    found = subscripts.lookup(x, subscripts.without_masks(x, tensors))
    pairing.stretches_to(value.dims, found.dims, "the value")
    table, at, flat = found.table, found.at, Axis(found.index.numel)
    if value.rank or accumulate:
        dims = (*table.dims[:at], flat, *table.dims[at + 1 :])
        value = movement.reshaped(movement.stretched(value, found.dims), dims)
    picks = _along(movement.reshaped(found.index, [flat]), at, table.rank)
    result = _combined(table, picks, value, at, "sum" if accumulate else "set")
    result = movement.reshaped(result, [x.dims[i] for i in found.order])
    return movement.permuted(result, [found.order.index(i) for i in range(x.rank)])


def _put_by_mask(x: Value, at: int, mask: Value, value: Value, accumulate: bool) -> Value | None:
    """The result, if `value` is the same however many elements the mask picks."""
    after = x.rank - at - mask.rank
    if value.rank > after and not current().knows(equal(value.sizes[-after - 1], 1)):
        return None
    if accumulate or not current().decide(all_of(*(equal(n, 1) for n in value.sizes))):
        _need_dtype(value, x)
    elif value.rank:
        value = movement.without_units(value, range(value.rank))
    pairing.stretches_to(value.dims, (*x.dims[:at], UNIT, *x.dims[x.rank - after :]), "the value")
    for _ in range(mask.rank - 1 if value.rank > after else 0):
        value = movement.with_unit(value, value.rank - after)
    with current().unsuspecting():
        where = movement.routed(mask, x.dims, range(at, at + mask.rank))
        value = cast(value, x.dtype)
        return apply("where", where, x + value if accumulate else value, x).with_dims(x.dims)


@operation("index_put", layout="preserve")
def index_put(
    input: Value, indices: Sequence[Value], values: Value, accumulate: bool = False
) -> Value:
    tensors, at = {}, 0
    for index in indices:
        if index is None or not subscripts.width(index):
            raise Unsupported("`index_put` is not followed with a scalar mask or `None`")
        tensors[at], at = index, at + subscripts.width(index)
    if not tensors or at > input.rank:
        current().fail(f"{at} indices do not suit {input}")
    return _put(input, tensors, values, accumulate)


@operation("__setitem__", layout="own", any_rank=True)
def setitem(input: Value, key: Any, value: Any) -> None:
    path = current()
    if value is None or isinstance(value, list | tuple | str):
        path.fail(f"a {type(value).__name__} cannot be assigned to a tensor")
    if key is False:
        return
    target, tensors = subscripts.viewed(input, key)
    source = value if isinstance(value, Value) else _number(value, input)
    if tensors:
        source = _without_leading_units(source, _rank_of_lookup(target, tensors))
        return views.write(target, _put(target, tensors, source), overlap_raises=False)
    if isinstance(value, Value):
        views.need_apart(target, value)
    source = _without_leading_units(source, target.rank)
    pairing.stretches_to(source.dims, target.dims, "the value")
    views.write(target, movement.stretched(source, target.dims), bool(source.rank))


def _rank_of_lookup(x: Value, tensors: dict[int, Value]) -> int:
    own = (1 if index.dtype in subscripts.MASKS else index.rank for index in tensors.values())
    return x.rank - sum(map(subscripts.width, tensors.values())) + max(own)


def _without_leading_units(value: Value, rank: int) -> Value:
    """An assigned value may have more axes than its place, if the extra ones are units."""
    extra = value.dims[: max(0, value.rank - rank)]
    if any(dim.is_ellipsis for dim in extra):
        raise Unsupported("this assignment depends on how many axes `...` stands for")
    current().need(
        all_of(*(equal(dim.size, ONE) for dim in extra)),
        f"the value {value} does not fit in {rank} dimensions",
        "W-BROADCAST",
    )
    return movement.without_units(value, range(len(extra))) if extra else value
