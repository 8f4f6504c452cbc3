"""Index maps on tensors, for generated code to call. This module needs only torch.

A row `(offset, {axis: stride})` gives a position on one axis of the source, from a coordinate of
the result. Results are views wherever PyTorch has one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Row: TypeAlias = tuple[int, dict[int, int]]
Shape: TypeAlias = Sequence[int]
INT64_MAX = 2**63 - 1
_HOLD_SIZES = (torch.int64, torch.bfloat16, torch.float32, torch.float64)


def scalar(value: float, dtype: torch.dtype) -> float:
    """`value` as `dtype` can hold it: a real that is too large becomes an infinity."""
    if torch.compiler.is_compiling() and dtype in _HOLD_SIZES and _is_symbolic(value):
        return value
    if dtype.is_floating_point:
        if abs(value) > torch.finfo(dtype).max:
            return math.inf if value > 0 else -math.inf
        return float(value)
    if dtype == torch.bool:
        return bool(value)
    if abs(value) == math.inf:  # [T-CAST] undefined, and so not an error
        return 0
    if not -INT64_MAX - 1 <= value <= INT64_MAX:
        raise OverflowError(f"the integer {value} does not fit in 64 bits")
    return int(value)


def _is_symbolic(value: float) -> bool:
    """Whether a tracer has left this size open. Converting it would hold it to one value."""
    return not torch.fx.experimental.symbolic_shapes.has_static_value(value)


def greater(a: int, b: int) -> int:
    """`max` would fix a symbolic size, and the compiler of torch 2.11 refuses `sym_max` of ints."""
    if isinstance(a, int) and isinstance(b, int):
        return max(a, b)
    return torch.sym_max(a, b)


def lesser(a: int, b: int) -> int:
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    return torch.sym_min(a, b)


def is_empty(shape: Iterable[int]) -> bool:
    """To the compiler, `0 in shape` is false of a symbolic size even where it is 0."""
    return not all(shape)


def nothing(x: Tensor, shape: Shape) -> Tensor:
    """Zeros that read no element of `x`, yet stay in its autograd graph."""
    return x.unsqueeze(0)[:0].flatten().sum(dtype=x.dtype).expand(tuple(shape))


def is_ordinary(x: Tensor) -> bool:
    """Whether `x` is just its numbers: not traced, batched, dual, autocast or of a subclass."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or x.is_meta:  # type: ignore[attr-defined,no-untyped-call]
        return False
    return (
        type(x) in (Tensor, torch.nn.Parameter)
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._functorch.is_legacy_batchedtensor(x)
        and not torch.is_autocast_enabled(x.device.type)
        and torch.autograd.forward_ad.unpack_dual(x).tangent is None  # type: ignore[no-untyped-call]
    )


def affine(x: Tensor, shape: Shape, rows: Sequence[Row]) -> Tensor:
    """`result[p] = x[rows(p)]`. A view, unless a stride is negative or windows cross."""
    if is_empty(shape):
        return nothing(x, shape)
    rows = [_trimmed(row, shape) for row in rows]
    used = [axis for _, strides in rows for axis in strides]
    if len(set(used)) < len(used) and any(len(strides) > 1 for _, strides in rows):
        return _lookup(x, shape, rows)
    axes: list[int] = []
    backward = []
    for row in rows:
        x, order = _along(x, len(axes), shape, row)
        backward += [len(axes) + i for i, axis in enumerate(order) if row[1][axis] < 0]
        axes += order
    return _placed(x.flip(backward) if backward else x, axes, shape)


def padded(x: Tensor, shape: Shape, rows: Sequence[Row], fill: float) -> Tensor:
    """As `affine`, with `fill` wherever a row falls outside `x`."""
    if is_empty(shape):
        return nothing(x, shape)
    ends = [_ends(row, shape) for row in rows]
    margins = [(max(0, -low), max(0, high + 1 - n)) for (low, high), n in zip(ends, x.shape)]
    if not any(left or right for left, right in margins):
        return affine(x, shape, rows)
    grown = math.prod([left + n + right for (left, right), n in zip(margins, x.shape)])
    if not x.is_floating_point() or not 0 < x.numel() or grown > 4 * (x.numel() + math.prod(shape)):
        beyond = [
            (n - 1 - c, {a: -s for a, s in row.items()}) for (c, row), n in zip(rows, x.shape)
        ]
        return guarded(x, shape, rows, [*rows, *beyond], fill)
    widths = [width for margin in reversed(margins) for width in margin]
    shifted = [(offset + left, strides) for (offset, strides), (left, _) in zip(rows, margins)]
    return affine(functional.pad(x, widths, value=scalar(fill, x.dtype)), shape, shifted)


def guarded(
    x: Tensor, shape: Shape, rows: Sequence[Row], guard: Sequence[Row], fill: float
) -> Tensor:
    """As `affine`, with `fill` wherever a row of `guard` is negative."""
    if is_empty(shape):
        return nothing(x, shape)
    guard = [row for row in guard if _ends(row, shape)[0] < 0]
    if not guard:
        return affine(x, shape, rows)
    passes = x.new_zeros((), dtype=torch.bool)
    if x.numel() == 0 or any(_ends(row, shape)[1] < 0 for row in guard):
        read = nothing(x, shape)
    else:
        read, passes = _lookup(x, shape, rows), ~passes
        for row in guard:
            passes = passes & (_positions(row, shape, x.device) >= 0)
    return torch.where(passes, read, x.new_full((), scalar(fill, x.dtype)))


def merge(x: Tensor, shape: Shape, rows: Sequence[Row]) -> Tensor:
    """`result[rows(p)] = x[p]`, where `rows` is a bijection."""
    if is_empty(shape):
        return nothing(x, shape)
    places = torch.arange(x.numel(), device=x.device)
    targets = affine(places.view(tuple(shape)), x.shape, rows).reshape(-1)
    sources = torch.empty_like(places).scatter(0, targets, places)
    return x.reshape(-1).index_select(0, sources).view(tuple(shape))


def _trimmed(row: Row, shape: Shape) -> Row:
    return row[0], {axis: stride for axis, stride in row[1].items() if stride and shape[axis] != 1}


def _ends(row: Row, shape: Shape) -> tuple[int, int]:
    """The least and the greatest value of `row`."""
    low = high = row[0]
    for axis, stride in row[1].items():
        if stride < 0:
            low += stride * (shape[axis] - 1)
        else:
            high += stride * (shape[axis] - 1)
    return low, high


def _along(x: Tensor, dim: int, shape: Shape, row: Row) -> tuple[Tensor, list[int]]:
    """Replace `dim` by the axes of `row`, widest stride first, each running forwards."""
    low, high = _ends(row, shape)
    if not row[1]:
        return x.select(dim, low), []
    span = high - low + 1
    if span != x.shape[dim]:
        x = x.narrow(dim, low, span)
    order: list[int] = []
    for axis, stride in row[1].items():  # the compiler cannot sort by symbolic strides
        order.insert(len([other for other in order if abs(row[1][other]) >= abs(stride)]), axis)
    for axis in order[:-1]:
        stride = abs(row[1][axis])
        span -= stride * (shape[axis] - 1)
        if span == stride:
            x = x.unflatten(dim, (shape[axis], span))  # type: ignore[no-untyped-call]
        else:
            x = x.unfold(dim, span, stride).movedim(-1, dim + 1)
        dim += 1
    stride = abs(row[1][order[-1]])
    return (x if stride == 1 else x[(*[slice(None)] * dim, slice(None, None, stride))]), order


def _placed(x: Tensor, axes: list[int], shape: Shape) -> Tensor:
    """`x`, whose dimension `i` runs along `axes[i]`, with all the axes of `shape` in order."""
    while len(set(axes)) < len(axes):
        second = next(i for i, axis in enumerate(axes) if axis in axes[:i])
        first = axes.index(axes[second])
        x = x.diagonal(0, first, second)
        axes = [axis for i, axis in enumerate(axes) if i not in (first, second)] + [axes[first]]
    if axes != sorted(axes):
        x = x.permute([axes.index(axis) for axis in sorted(axes)])
    if len(axes) == len(shape):
        return x
    spaced = x[tuple(slice(None) if axis in axes else None for axis in range(len(shape)))]
    return spaced.expand(tuple(shape))


def _positions(row: Row, shape: Shape, device: torch.device) -> Tensor:
    offset, strides = _trimmed(row, shape)
    if max(map(abs, _ends(row, shape))) > INT64_MAX // 2:
        raise OverflowError("an index map reaches positions that do not fit in 64 bits")
    positions = torch.full([1] * len(shape), offset, dtype=torch.int64, device=device)
    for axis, stride in strides.items():
        steps = torch.arange(shape[axis], device=device) * stride
        positions = positions + steps.view([-1 if i == axis else 1 for i in range(len(shape))])
    return positions


def _lookup(x: Tensor, shape: Shape, rows: Sequence[Row]) -> Tensor:
    """The general read, by index tensors. A position outside `x` reads its nearest edge."""
    places = (_positions(row, shape, x.device).clamp(0, n - 1) for row, n in zip(rows, x.shape))
    return x[tuple(places)].expand(tuple(shape))
