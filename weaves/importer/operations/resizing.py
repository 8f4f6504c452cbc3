"""The kernels under `interpolate`: nearest, linear and cubic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import torch

from weaves.importer import algebra, movement
from weaves.importer.operations.demands import (
    image_format,
    need_rank,
    need_real,
    per_axis,
    positive,
    refuse,
)
from weaves.importer.path import current
from weaves.importer.pointwise import apply, arange, bounded, cast, full
from weaves.importer.registry import operation
from weaves.importer.symbols import SymbolicFloat, ratio_of, unwrap_number
from weaves.importer.values import Value
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import all_of, any_of, at_most, unequal
from weaves.spec.sizes import Size, maximum

_CUBIC = -0.75
"""The slope of PyTorch's cubic kernel at a distance of 1."""


def _scaled(size: Size, factor: Any) -> Size:
    if size.constant is not None and type(factor) in (int, float):
        return Size.of(math.trunc(size.constant * float(factor)))
    top, bottom = ratio_of(SymbolicFloat("mul", size, factor))
    return top // bottom


def _targets(count: int, x: Value, sizes: Any, factors: Any) -> list[tuple[int, Size, Any]]:
    """For each spatial axis: its place, its new size, and its scale factor if one is given."""
    path = current()
    need_rank(x, "the input", count + 2)
    if (sizes is None) == (factors is None) or not isinstance(factors or (), list | tuple):
        refuse("with these arguments")
    if factors is not None:
        sizes = [_scaled(size, factor) for size, factor in zip(x.sizes[2:], factors, strict=True)]
    sizes = per_axis(sizes, count, "size", repeats=False)
    path.need(positive(*x.sizes[1:]), f"only the batch of {x} may be empty")
    path.need(positive(*sizes), f"the output for {x} would be empty")
    return list(zip(range(2, x.rank), sizes, factors or [None] * count))


def _step(old: Size, new: Size, factor: Any, dtype: torch.dtype) -> Value:
    """The distance between output cells, in input cells, in the format that PyTorch uses."""
    if type(factor) in (int, float):
        return full((), 1 / factor, dtype)
    return (
        full((), old, dtype) / full((), new, dtype)
        if factor is None
        else 1 / full((), factor, dtype)
    )


def clamped(places: Value, size: Size) -> Value:
    """Whole reals as positions on an axis of `size`, which is not empty."""
    return bounded(cast(places, torch.int64), 0, size - 1)


def _read(x: Value, at: int, places: Value) -> Value:
    return algebra.taken(x, clamped(places, x.sizes[at]), at)


def nearest(
    count: int, centred: bool, input: Value, output_size: Any, scale_factors: Any = None
) -> Value:
    path, y = current(), input
    targets = _targets(count, input, output_size, scale_factors)
    if input.dtype != torch.uint8:
        need_real(input)
    for at, new, factor in targets:
        old, before, after = y.sizes[at], y.dims[:at], y.dims[at + 1 :]
        copies = (new // old).constant
        if copies and copies * old == new and factor in (None, copies):
            dims = (*before, y.dims[at], Axis(Size.of(copies)), *after)
            y = movement.routed(y, dims, (i + (i > at) for i in range(y.rank)))
            y = movement.reshaped(y, (*before, Axis(new), *after))
            continue
        if factor is not None and count > 1 and not centred:
            special = any_of(at_most(old, 1), all_of(unequal(new, old), unequal(new, 2 * old)))
            if not path.knows(special):
                reason = "PyTorch's kernels round this scale factor in different ways"
                path.shared.inexact[reason] = None
        with path.unsuspecting():
            cells = cast(arange(Axis(new)), torch.float32)
            cells = cells + 0.5 if centred else cells
            y = _read(y, at, apply("floor", cells * _step(old, new, factor, torch.float32)))
    return image_format(y, input)


def linear_weights(t: Value) -> Sequence[tuple[int, Value]]:
    return (0, 1 - t), (1, t)


def cubic_weights(t: Value) -> Sequence[tuple[int, Value]]:
    def near(d: Value) -> Value:
        return ((_CUBIC + 2) * d - (_CUBIC + 3)) * d * d + 1

    def far(d: Value) -> Value:
        return (((d - 5) * d + 8) * d - 4) * _CUBIC

    return (-1, far(t + 1)), (0, near(t)), (1, near(1 - t)), (2, far(2 - t))


def interpolated(
    count: int,
    cubic: bool,
    input: Value,
    output_size: Any,
    align_corners: bool,
    scale_factors: Any = None,
) -> Value:
    targets = _targets(count, input, output_size, scale_factors)
    if input.dtype == torch.uint8:
        refuse("on torch.uint8")
    need_real(input)
    dtype = torch.promote_types(input.dtype, torch.float32)
    y = cast(input, dtype)
    for at, new, factor in targets:
        old = y.sizes[at]
        with current().unsuspecting():
            cells = cast(arange(Axis(new)), dtype)
            if align_corners:
                places = cells * _step(old - 1, maximum(new - 1, 1), None, dtype)
            else:
                places = (cells + 0.5) * _step(old, new, factor, dtype) - 0.5
            if not cubic:
                places = apply("maximum", places, 0)
                if factor is not None and not current().knows(unequal(old, new)):
                    places = apply("where", apply("eq", old, new), cells, places)
            start = apply("floor", places)
            share = movement.routed(places - start, (Axis(new), *[UNIT] * (y.rank - 1 - at)), [0])
            weights = (cubic_weights if cubic else linear_weights)(share)
            y = reduce(Value.__add__, [_read(y, at, start + i) * weight for i, weight in weights])
    return image_format(cast(y, input.dtype), input)


for _count, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    operation(f"upsample_nearest{_count}d", layout="own")(partial(nearest, _count, False))
    operation(f"_upsample_nearest_exact{_count}d", layout="own")(partial(nearest, _count, True))
    operation(f"upsample_{_linear}{_count}d", layout="own")(partial(interpolated, _count, False))
operation("upsample_bicubic2d", layout="own")(partial(interpolated, 2, True))


@operation("python.sym_int")
def sym_int(a: Any) -> Any:
    """How `interpolate` rounds a scaled size."""
    if isinstance(a, Value):
        refuse("on a tensor")
    return a if isinstance(a, Size) else unwrap_number(math.trunc(a))
