"""Finding elements among others, and counting them."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from weaves.importer import algebra, movement
from weaves.importer.formulas import as_value, where
from weaves.importer.operations.reductions import fold
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.pointwise import apply, arange, bounded, cast, declared, full, promoted
from weaves.importer.registry import operation, probe
from weaves.importer.signals import Unsupported
from weaves.importer.values import Extent, Operand, Value, dim_of
from weaves.spec.arrays import Axis, Datatype
from weaves.spec.conditions import at_least, at_most, equal
from weaves.spec.sizes import Size, minimum


def _flat(x: Value) -> Value:
    return movement.reshaped(x, [Axis(x.numel)])


@operation("isin", layout="contiguous", any_rank=True)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Value:
    if assume_unique:
        raise Unsupported("`isin` is not followed with `assume_unique`")
    probe(torch.isin, elements, test_elements)
    x, others = (as_value(y, promoted(elements, test_elements)) for y in (elements, test_elements))
    with current().unsuspecting():
        found = fold("any", apply("eq", movement.with_unit(x, x.rank), _flat(others)), (x.rank,))
    return apply("not", found) if invert else found


@operation("searchsorted", layout="contiguous")
def searchsorted(
    sorted_sequence: Value,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    rows = sorted_sequence
    dtype = probe(torch.searchsorted, rows, input, out_int32=out_int32, right=right, side=side)
    if sorter is not None:
        raise Unsupported("`searchsorted` is not followed with a `sorter`")
    x, rows = (as_value(y, promoted(rows, input)) for y in (input, rows))
    leading = [matched(a, b, "the leading axes") for a, b in zip(x.dims, rows.dims[:-1])]
    if not current().decide(at_least(rows.sizes[-1], 1)):
        return full(x.dims, 0, dtype)
    rows = movement.resized(rows, (*leading, rows.dims[-1]))
    with current().unsuspecting():
        return cast(_bisected(rows, x, right or side == "right"), dtype)


def _bisected(rows: Value, x: Value, right: bool) -> Value:
    """PyTorch's own search, step for step, so that it agrees on rows that are not sorted too."""
    size = rows.sizes[-1]

    def halve(start: Value, end: Value, _: Value, rows: Value, x: Value) -> Sequence[Value]:
        middle = bounded((start + end) // 2, 0, size - 1)
        if rows.rank == 1:
            met = algebra.taken(rows, middle)
        else:
            met = algebra.gathered(rows, middle, rows.rank - 1)
        before = (met > x if right else met >= x) | (start >= end)
        return where(before, start, middle + 1), where(before & (start < end), middle, end)

    steps = Axis(
        minimum(size, 64) if size.constant is None else Size.of(size.constant.bit_length())
    )
    ends = full(x.dims, 0), full(x.dims, size)
    return bounded(algebra.scanned(halve, steps, ends, [arange(steps)], [rows, x])[0], 0, size)


@operation("bucketize", layout="contiguous")
def bucketize(
    input: Operand, boundaries: Value, *, out_int32: bool = False, right: bool = False
) -> Value:
    probe(torch.bucketize, input, boundaries)
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@operation("bincount", layout="contiguous")
def bincount(input: Value, weights: Value | None = None, minlength: Extent = 0) -> Value:
    path, bins, high = current(), dim_of(minlength), input.datatype.high
    dtype = probe(torch.bincount, input, weights)
    if not (high and path.knows(at_most(high + 1, bins.size))):
        raise Unsupported("the shape of `bincount` depends on values that may reach `minlength`")
    if not path.decide(at_least(input.numel, 1)):
        return full((bins,), 0)
    if weights is not None:
        matched(input.dims[0], weights.dims[0], "the weights")
    places = Value(
        declared(input.wire, Datatype.below(bins.size)), input.dims, torch.int64, (input,)
    )
    amounts = full(input.dims, 1) if weights is None else cast(weights, dtype)
    return algebra.scattered(movement.resized(amounts, input.dims), places, 0, bins)


@operation("histc", layout="contiguous", any_rank=True)
def histc(input: Value, bins: Extent = 100, min: Operand = 0, max: Operand = 0) -> Value:
    path, axis, x = current(), dim_of(bins), _flat(input)
    dtype = probe(torch.histc, input, 1)
    path.need(at_least(axis.size, 1), "there must be at least one bin")
    low, high = (as_value(end, dtype) for end in (min, max))
    if isinstance(min, int | Size) and isinstance(max, int | Size):
        path.need(at_most(min, max), "`min` must not be above `max`")
        from_data = path.decide(equal(min, max))
    elif type(min) in (int, float) and type(max) in (int, float):
        probe(torch.histc, input, 1, min, max)
        from_data = min == max
    else:
        raise Unsupported("`histc` is not followed with these bounds")
    if not path.decide(at_least(x.numel, 1)):
        return full((axis,), 0, dtype)
    if from_data:
        path.shared.granted["the elements given to `histc` without bounds are finite"] = None
        low, high = fold("min", x, (0,)), fold("max", x, (0,))
        margin = apply("eq", low, high)
        low, high = low - margin, high + margin
    inside = (x >= low) & (x <= high)
    place = cast(where(inside, (x - low) * axis.size / (high - low), 0), torch.int64)
    return algebra.scattered(cast(inside, dtype), bounded(place, 0, axis.size - 1), 0, axis)
