"""Running totals and extremes along an axis, and differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import torch

from weaves.importer import algebra, layouts, movement, views
from weaves.importer.extents import greatest
from weaves.importer.formulas import where, widened
from weaves.importer.operations.casts import converted
from weaves.importer.operations.functions import logaddexp
from weaves.importer.operations.logic import isnan
from weaves.importer.operations.reductions import Chosen
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.pointwise import apply, arange, bounded, cast, full
from weaves.importer.registry import operation, probe
from weaves.importer.symbols import value_of
from weaves.importer.values import Extent, Scalar, Value
from weaves.spec.conditions import at_least
from weaves.spec.sizes import ZERO, maximum, minimum

running = partial(operation, layout="contiguous", any_rank=True)


def _accumulated(step: Callable[[Value, Value], Value], start: Scalar, x: Value, at: int) -> Value:
    if not x.rank:
        return x
    rows = movement.moved(x, at, 0)

    def twice(total: Value, row: Value) -> Sequence[Value]:
        return [step(total, row)] * 2

    _, totals = algebra.scanned(twice, rows.dims[0], [full(rows.dims[1:], start, x.dtype)], [rows])
    return movement.moved(totals, 0, at)


def _inner(dtype: torch.dtype) -> torch.dtype:
    return widened(dtype) if dtype.is_floating_point else torch.int64


@running("cumsum")
def cumsum(input: Value, dim: Extent, *, dtype: torch.dtype | None = None) -> Value:
    at, dtype = input.position(dim), probe(torch.cumsum, input, 0, dtype=dtype)
    x = cast(cast(input, dtype), _inner(dtype))
    totals, low, high = _accumulated(Value.__add__, 0, x, at), x.datatype.low, x.datatype.high
    if x.rank and not dtype.is_floating_point:
        count, knows = x.sizes[at], current().knows
        low = low and (low if knows(at_least(low, 0)) else minimum(low, low * count))
        high = high and (high * count if knows(at_least(high, 0)) else maximum(high, high * count))
        totals = bounded(totals, low, high)
    return cast(totals, dtype)


@running("cumprod")
def cumprod(input: Value, dim: Extent, *, dtype: torch.dtype | None = None) -> Value:
    at, dtype = input.position(dim), probe(torch.cumprod, input, 0, dtype=dtype)
    x = cast(cast(input, dtype), _inner(dtype))
    products, low, high = _accumulated(Value.__mul__, 1, x, at), x.datatype.low, x.datatype.high
    if low and low.constant in (0, 1) and high and high.constant in (0, 1):
        products = bounded(products, low, high)
    return cast(products, dtype)


@running("logcumsumexp")
def logcumsumexp(input: Value, dim: Extent) -> Value:
    at, dtype = input.position(dim), probe(torch.logcumsumexp, input, 0)
    return cast(_accumulated(logaddexp, -math.inf, cast(input, widened(dtype)), at), dtype)


def _best_so_far(largest: bool, input: Value, dim: Extent) -> Chosen:
    """Ties go to the latest position."""
    at, x = input.position(dim), cast(input, _inner(input.dtype))
    if not x.rank:
        return Chosen(input, full((), 0))
    worst = math.inf if x.dtype.is_floating_point else 2**63 - 1
    start = -worst - 1 if largest else worst
    values = _accumulated(partial(apply, "maximum" if largest else "minimum"), start, x, at)
    steps = movement.routed(arange(x.dims[at]), x.dims, (at,))
    records = where(apply("eq", x, values) | isnan(x), steps, 0)
    indices = _accumulated(partial(apply, "maximum"), 0, records, at)
    values = bounded(values, x.datatype.low, x.datatype.high)
    return Chosen(cast(values, input.dtype), bounded(indices, 0, x.sizes[at] - 1))


running("cummax")(partial(_best_so_far, True))
running("cummin")(partial(_best_so_far, False))


@operation("diff", layout="own", any_rank=True)
def diff(
    input: Value,
    n: Extent = 1,
    dim: Extent = -1,
    prepend: Value | None = None,
    append: Value | None = None,
) -> Value:
    path, order = current(), value_of(n)
    if not input.rank or order < 0:
        path.fail("it takes a tensor with a dimension, and an order of at least 0")
    if order == 0 and prepend is None and append is None:  # PyTorch then never looks at `dim`
        dim = 0
    at, parts = input.position(dim), [x for x in (prepend, input, append) if x is not None]
    for part in parts:
        if part.rank != input.rank:
            path.fail(f"{part} must have as many dimensions as {input}")
        for i in range(input.rank):
            if i != at:
                matched(input.dims[i], part.dims[i], "the other axes of what is joined")
    x = input if order else converted(input, input.dtype, True)
    if order and len(parts) > 1:
        dtype = reduce(torch.promote_types, (part.dtype for part in parts))
        x = algebra.concatenated([cast(part, dtype) for part in parts], at, input.dims)
        x.layout = layouts.suggested(x.sizes, [(part.sizes, part.layout) for part in parts])
    for _ in range(order):
        count = greatest(x.sizes[at] - 1, ZERO)
        later, earlier = (views.narrow(x, at, start, count) for start in (1, 0))
        x = later ^ earlier if x.dtype == torch.bool else later - earlier
    return x
