"""Sums, extremes, moments and norms over axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch

from weaves.importer import algebra, movement, pointwise, ranges, views
from weaves.importer.formulas import finished, shapes_only, where, widened
from weaves.importer.operations.logic import isnan
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, declared, full
from weaves.importer.registry import operation, probe
from weaves.importer.signals import Unsupported
from weaves.importer.symbols import SymbolicFloat, value_of
from weaves.importer.values import Extent, Scalar, Value
from weaves.spec.arrays import UNIT, Axis, Datatype
from weaves.spec.conditions import FALSE, TRUE, all_of, at_least
from weaves.spec.sizes import Size, product

Dims: TypeAlias = Extent | Sequence[Extent] | None
Places: TypeAlias = tuple[int, ...]
Dtype: TypeAlias = torch.dtype | None
reduction = partial(operation, layout="contiguous", any_rank=True)


class Chosen(NamedTuple):
    values: Value
    indices: Value


class Extremes(NamedTuple):
    min: Value
    max: Value


def places_of(x: Value, dim: Dims) -> Places:
    """The axes that `dim` names. None at all means all."""
    if dim is None or (isinstance(dim, list | tuple) and not dim):
        return tuple(range(x.rank))
    places = tuple(sorted(x.positions(dim)))
    return places if x.rank else ()


def with_units(result: Value, x: Value, places: Places, keepdim: bool = True) -> Value:
    """A fold of `x`, with a unit axis for each that went if `keepdim`."""
    if not keepdim or not places:
        return result
    if any(x.dims[i].is_ellipsis for i in places):
        raise Unsupported("the rank of the result depends on how many axes `...` stands for")
    dims = [UNIT if i in places else dim for i, dim in enumerate(x.dims)]
    return movement.routed(result, dims, (i for i in range(x.rank) if i not in places))


def fold(name: str, x: Value, places: Places, keepdim: bool = False) -> Value:
    return with_units(algebra.folded(name, x, places), x, places, keepdim) if places else x


def need_elements(x: Value, places: Places) -> None:
    filled = all_of(*(at_least(x.sizes[i], 1) for i in places))
    if not current().knows(filled):
        current().need(filled, f"an axis of {x} that it reduces is empty")


def _count(x: Value, places: Places) -> Size:
    return product(x.sizes[i] for i in places)


def _total(
    name: str, input: Value, dim: Dims = None, keepdim: bool = False, *, dtype: Dtype = None
) -> Value:
    dtype = probe(getattr(torch, name), input, dtype=dtype)
    x, places = cast(input, dtype), places_of(input, dim)
    if name == "mean":
        x = cast(x, widened(dtype))
    return cast(fold(name, x, places, keepdim), dtype)


for _name in ("sum", "mean", "prod"):
    reduction(_name)(partial(_total, _name))


@reduction("nansum")
def nansum(input: Value, dim: Dims = None, keepdim: bool = False, *, dtype: Dtype = None) -> Value:
    x = where(isnan(input), 0, input) if input.dtype.is_floating_point else input
    return _total("sum", x, dim, keepdim, dtype=dtype)


@reduction("nanmean")
def nanmean(input: Value, dim: Dims = None, keepdim: bool = False, *, dtype: Dtype = None) -> Value:
    probe(torch.nanmean, input, dtype=dtype)
    present = _total("sum", apply("not", isnan(input)), dim, keepdim)
    return nansum(input, dim, keepdim, dtype=dtype) / present


@reduction("count_nonzero")
def count_nonzero(input: Value, dim: Dims = None) -> Value:
    return _total("sum", cast(input, torch.bool), dim)


def _quantified(name: str, input: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    places = () if isinstance(dim, list | tuple) and not dim else places_of(input, dim)
    result = fold(name, cast(input, torch.bool), places, keepdim)
    uniform = ranges.truth_of(input.recipe)
    if uniform in (TRUE, FALSE) and current().knows(at_least(_count(input, places), 1)):
        result = full(result.dims, uniform == TRUE)
    return cast(result, torch.uint8 if input.dtype == torch.uint8 else torch.bool)


def _is_true(name: str, input: Value) -> Value:
    if input.dtype != torch.bool:
        current().fail("the tensor must be boolean")
    return _quantified(name, input)


for _name in ("any", "all"):
    reduction(_name)(partial(_quantified, _name))
    operation(f"_is_{_name}_true", layout="contiguous", any_rank=True)(partial(_is_true, _name))


def extreme(name: str, input: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    places = places_of(input, dim)
    need_elements(input, places)
    return fold(name, input, places, keepdim)


@reduction("aminmax")
def aminmax(input: Value, *, dim: Extent | None = None, keepdim: bool = False) -> Extremes:
    return Extremes(*(extreme(name, input, dim, keepdim) for name in ("min", "max")))


def _first_extreme(name: str, x: Value, dim: Extent, keepdim: bool) -> Chosen:
    """Ties go to the lowest position, and a NaN wins."""
    places, best = places_of(x, dim), extreme(name, x, dim)
    if not places:
        return Chosen(best, full((), 0))
    size = x.sizes[places[0]]
    steps = movement.routed(pointwise.arange(x.dims[places[0]]), x.dims, places)
    hits = apply("eq", x, with_units(best, x, places))
    hits = hits | isnan(x) if x.dtype.is_floating_point else hits
    first = fold("min", where(hits, steps, size - 1), places)
    first = Value(declared(first.wire, Datatype.below(size)), first.dims, first.dtype, (x,))
    return Chosen(*(with_units(y, x, places, keepdim) for y in (best, first)))


def _position(name: str, input: Value, dim: Extent | None = None, keepdim: bool = False) -> Value:
    probe(torch.argmax, input)
    if dim is not None:
        return _first_extreme(name, input, dim, keepdim).indices
    first = _first_extreme(name, movement.reshaped(input, [Axis(input.numel)]), 0, False).indices
    return with_units(first, input, places_of(input, None), keepdim)


def _overloaded(
    name: str, input: Value, dim: Any = None, keepdim: bool = False, *, other: Value | None = None
) -> Value | Chosen:
    """`max` and `min`: of two tensors, of all of one, or along an axis."""
    other = dim if isinstance(dim, Value) else other
    if other is not None:
        dtype = probe(torch.maximum, input, other)
        return finished(apply(f"{name}imum", input, other), dtype, (input, other))
    if dim is None:
        return views.fresh(extreme(name, input))
    return Chosen(*map(views.fresh, _first_extreme(name, input, dim, keepdim)))


for _name in ("max", "min"):
    reduction(f"a{_name}")(partial(extreme, _name))
    reduction(f"arg{_name}")(partial(_position, _name))
    reduction(_name, layout="own")(partial(_overloaded, _name))


def _moments(
    root: bool,
    input: Value,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Scalar | None = None,
) -> tuple[Value, Value]:
    dtype = probe(torch.var, input, correction=0)
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    x, places = cast(input, widened(dtype)), places_of(input, dim)
    mean = fold("mean", x, places)
    centred = x - with_units(mean, x, places)
    correction = int(unbiased is not False) if correction is None else correction
    freedom = apply("maximum", apply("sub", _count(x, places), correction), 0)
    spread = fold("sum", centred * centred, places) / freedom
    spread, mean = (
        with_units(cast(y, dtype), x, places, keepdim)
        for y in (apply("sqrt", spread) if root else spread, mean)
    )
    return spread, mean


def _spread(root: bool, *arguments: Any, **options: Any) -> Value:
    return _moments(root, *arguments, **options)[0]


for _name in ("var", "std"):
    reduction(_name)(partial(_spread, _name == "std"))
    reduction(f"{_name}_mean")(partial(_moments, _name == "std"))


@reduction("logsumexp", "special_logsumexp")
def logsumexp(input: Value, dim: Dims, keepdim: bool = False) -> Value:
    path, dtype, places = current(), probe(torch.logsumexp, input, 0), places_of(input, dim)
    if isinstance(dim, list | tuple) and not dim and input.rank:
        raise Unsupported("`logsumexp` over an empty list of dimensions is not followed")
    x = cast(input, widened(dtype))
    if not path.decide(at_least(_count(x, places), 1)):
        return cast(apply("log", fold("sum", x, places, keepdim)), dtype)
    top = fold("max", x, places)
    top = where(apply("abs", top) < math.inf, top, 0)
    total = fold("sum", apply("exp", x - with_units(top, x, places)), places)
    return with_units(cast(apply("log", total) + top, dtype), x, places, keepdim)


@reduction("linalg_vector_norm")
def vector_norm(
    x: Value, ord: Scalar = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Dtype = None
) -> Value:
    if isinstance(ord, SymbolicFloat):
        raise Unsupported("a norm whose order is not a plain number is not followed")
    ord = value_of(ord) if isinstance(ord, Size) else ord
    dtype, places = probe(torch.linalg.vector_norm, x, ord, dtype=dtype), places_of(x, dim)
    if ord < 0 or math.isinf(ord):
        need_elements(x, places)
    wide = cast(x, widened(dtype))
    if ord == 2:
        result = apply("sqrt", fold("sum", wide * wide, places))
    elif math.isinf(ord):
        result = fold("max" if ord > 0 else "min", apply("abs", wide), places)
    elif ord == 0:
        result = fold("sum", cast(apply("ne", wide, 0), wide.dtype), places)
    elif ord == 1:
        result = fold("sum", apply("abs", wide), places)
    else:
        result = fold("sum", apply("abs", wide) ** ord, places) ** (1 / ord)
    return with_units(cast(result, dtype), x, places, keepdim)


@operation("linalg_matrix_norm", layout="own", any_rank=True)
def matrix_norm(
    input: Value,
    ord: float | Size | str = "fro",
    dim: Sequence[Extent] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Dtype = None,
) -> Value:
    if len(dim) != 2:
        current().fail("a matrix norm takes two dimensions")
    rows, columns = input.positions(dim)
    ord = value_of(ord) if isinstance(ord, Size) else ord
    probe(torch.linalg.matrix_norm, input, ord, dtype=dtype)
    if ord == "fro":
        return views.fresh(vector_norm(input, 2, dim, keepdim, dtype=dtype))
    if isinstance(ord, str) or abs(ord) == 2:  # these are made of singular values
        need_elements(input, (rows, columns) if ord == -2 else ())
        return shapes_only(vector_norm(input, 2, dim, keepdim, dtype=dtype))
    summed, chosen = (rows, columns) if abs(ord) == 1 else (columns, rows)
    sums = vector_norm(input, 1, summed, True, dtype=dtype)
    if ord > 0 and not current().decide(at_least(input.sizes[chosen], 1)):
        return views.fresh(fold("sum", sums, places_of(input, dim), keepdim))
    return views.fresh(extreme("max" if ord > 0 else "min", sums, dim, keepdim))


@operation("linalg_norm", layout="own", any_rank=True)
def linalg_norm(
    input: Value,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: Dtype = None,
) -> Value:
    dims = [dim] if isinstance(dim, int | Size) else dim
    if dims is None and ord is not None:
        if any(axis.is_ellipsis for axis in input.dims):
            raise Unsupported("this norm depends on how many axes `...` stands for")
        dims = list(range(input.rank))
    if dims is not None and len(dims) not in (1, 2):
        current().fail("a norm of a given order or over given dimensions takes one or two")
    if dims is not None and ord is not None and (isinstance(ord, str) or len(dims) == 2):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    assert not isinstance(ord, str)
    return views.fresh(vector_norm(input, 2 if ord is None else ord, dims, keepdim, dtype=dtype))


@reduction("dist")
def dist(input: Value, other: Value, p: float = 2) -> Value:
    probe(torch.dist, input, other, p)
    return vector_norm(input - other, p)
