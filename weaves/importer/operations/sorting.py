"""Sorting, and choosing elements by their order."""

from __future__ import annotations

import math

import torch

from weaves.importer import algebra, movement
from weaves.importer.formulas import as_value, where
from weaves.importer.operations.logic import isnan
from weaves.importer.operations.reductions import Chosen, fold, need_elements, places_of, with_units
from weaves.importer.path import current
from weaves.importer.pointwise import apply, bounded, cast, full
from weaves.importer.registry import operation, probe
from weaves.importer.values import Extent, Operand, Value, dim_of
from weaves.spec.arrays import Axis
from weaves.spec.conditions import all_of, at_least, at_most
from weaves.spec.sizes import ONE, Size

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}


def _leading(x: Value, at: int, count: Axis, largest: bool) -> Chosen:
    """The first `count` elements in falling order if `largest`, and otherwise in rising order."""
    if not x.rank:
        return Chosen(x, full((), 0))
    keys = x if x.dtype.is_floating_point else cast(x, torch.int64)
    values, indices = algebra.largest(keys if largest else -keys, at, count)
    return Chosen(cast(values if largest else -values, x.dtype), indices)


@operation("topk", layout="contiguous", any_rank=True)
def topk(
    input: Value, k: Extent, dim: Extent = -1, largest: bool = True, sorted: bool = True
) -> Chosen:
    path, at, count = current(), input.position(dim), Size.of(k)
    size = input.sizes[at] if input.rank else ONE
    message = f"{path.show(count)} elements cannot be taken from an axis of {path.show(size)}"
    path.need(all_of(at_least(count, 0), at_most(count, size)), message)
    probe(torch.topk, input, 1)
    return _leading(input, at, dim_of(count), largest)


@operation("sort", layout="preserve", any_rank=True)
def sort(
    input: Value, dim: Extent = -1, descending: bool = False, *, stable: bool | None = False
) -> Chosen:
    at = input.position(dim)
    return _leading(input, at, input.dims[at] if input.rank else Axis(ONE), descending)


@operation("argsort", layout="preserve", any_rank=True)
def argsort(
    input: Value, dim: Extent = -1, descending: bool = False, *, stable: bool | None = False
) -> Value:
    return sort(input, dim, descending).indices


@operation("msort", layout="preserve")
def msort(input: Value) -> Value:
    return sort(input, 0).values


def _ranked(x: Value, at: int, place: Size, keepdim: bool) -> Chosen:
    """The element that is at `place` in rising order."""
    found = _leading(x, at, Axis(place + 1), False)
    if not x.rank:
        return found
    return Chosen(*(with_units(movement.selected(y, at, place), x, (at,), keepdim) for y in found))


@operation("kthvalue", layout="contiguous", any_rank=True)
def kthvalue(input: Value, k: Extent, dim: Extent = -1, keepdim: bool = False) -> Chosen:
    path, at, count = current(), input.position(dim), Size.of(k)
    size = input.sizes[at] if input.rank else ONE
    message = f"an axis of {path.show(size)} has no element number {path.show(count)}"
    path.need(all_of(at_least(count, 1), at_most(count, size)), message)
    probe(torch.kthvalue, input, 1)
    return _ranked(input, at, count - 1, keepdim)


@operation("median", layout="contiguous", any_rank=True)
def median(input: Value, dim: Extent | None = None, keepdim: bool = False) -> Value | Chosen:
    probe(torch.median, input)
    if dim is None:
        if not current().decide(at_least(input.numel, 1)):
            return full((), math.nan, input.dtype)
        return _median(movement.reshaped(input, [Axis(input.numel)]), 0, False).values
    return _median(input, input.position(dim), keepdim)


@operation("quantile")
def quantile(
    input: Value,
    q: Operand,
    dim: Extent | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Value:
    path, places = current(), places_of(input, dim)
    path.need(at_least(input.numel, 1), f"{input} must not be empty")
    probe(torch.quantile, input, q, interpolation=interpolation)
    if type(q) not in (int, float):
        path.shared.granted["the fractions given to `quantile` are from 0 to 1"] = None
    path.shared.granted["`quantile` is taken of at most 2**24 elements"] = None
    if dim is None or not places:
        rows = movement.reshaped(input, [Axis(input.numel)])
    else:
        rows = movement.moved(input, places[0], 0)
    ordered, last = sort(rows, 0).values, rows.sizes[0] - 1
    rank = as_value(q, input.dtype) * last

    def at(rounding: str) -> Value:
        return algebra.taken(ordered, bounded(cast(apply(rounding, rank), torch.int64), 0, last))

    if interpolation in _ROUNDINGS:
        result = at(_ROUNDINGS[interpolation])
    else:
        result, share = at("floor"), rank - apply("floor", rank)
        share = movement.routed(share, result.dims, range(share.rank))
        result += (at("ceil") - result) * (share if interpolation == "linear" else 0.5)
    result = where(fold("any", isnan(rows), (0,)), math.nan, result)
    for place in places if keepdim else ():
        result = movement.with_unit(result, place + rank.rank)
    return result


def _median(x: Value, at: int, keepdim: bool) -> Chosen:
    places = (at,) if x.rank else ()
    need_elements(x, places)
    values, indices = _ranked(x, at, ((x.sizes[at] if x.rank else ONE) - 1) // 2, keepdim)
    if x.dtype.is_floating_point:
        values = where(fold("any", isnan(x), places, keepdim), math.nan, values)
    return Chosen(values, indices)
