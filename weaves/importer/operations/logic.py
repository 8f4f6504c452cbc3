"""Comparisons, logic, bits, and choices between elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import torch

from weaves.importer import layouts, movement, releases, views, writes
from weaves.importer.formulas import as_value, finished, formula, is_infinite, kernel, where
from weaves.importer.pairing import stretches_to
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, full, promoted
from weaves.importer.ranges import constant_bounds
from weaves.importer.registry import operation, probe
from weaves.importer.signals import Unsupported
from weaves.importer.values import Operand, Value


def _binary(function: str, input: Operand, other: Operand) -> Value:
    return apply(function, input, other)


for _name, _aliases in {
    "eq": (),
    "ne": ("not_equal",),
    "lt": ("less",),
    "le": ("less_equal",),
    "gt": ("greater",),
    "ge": ("greater_equal",),
}.items():
    kernel(getattr(torch, _name), *_aliases, operands=2)(partial(_binary, _name))

for _name in ("and", "or", "xor"):
    kernel(getattr(torch, f"logical_{_name}"))(partial(_binary, _name))


@kernel(torch.logical_not)
def logical_not(input: Value) -> Value:
    return apply("not", input)


@kernel(torch.bitwise_not)
def bitwise_not(input: Value) -> Value:
    return apply("not", input) if input.dtype == torch.bool else -1 - input


def _width(x: Value) -> int | None:
    """How many bits hold `x`, if it is never negative."""
    low, high = constant_bounds(x.datatype)
    return high.bit_length() if low is not None and high is not None and low >= 0 else None


def _common_bits(a: Value, b: Value, dtype: torch.dtype) -> Value:
    """`a & b` by arithmetic, one bit at a time."""
    for x, mask in ((a, b), (b, a)):
        ones, high = constant_bounds(mask.datatype)
        if ones and ones == high and 0 < ones < 2**62 and (ones + 1).bit_count() == 1:
            return x % (ones + 1)
    widths = [width for width in map(_width, (a, b)) if width is not None]
    bits = min(widths, default=torch.iinfo(dtype).bits - dtype.is_signed)
    total = (a % 2) * (b % 2)
    for bit in range(1, bits):
        a, b = a // 2, b // 2
        total += (a % 2) * (b % 2) * 2**bit
    return total if widths else total + ((a < 0) & (b < 0)) * -(2**bits)


def _bitwise(function: str, input: Value, other: Value) -> Value:
    if input.dtype == torch.bool:
        return apply(function, input, other)
    a, b = cast(input, torch.int64), cast(other, torch.int64)
    both = _common_bits(a, b, input.dtype)
    if function == "and":
        return both
    result = a - both + (b - both if function == "xor" else b)
    widths = [width for width in map(_width, (a, b)) if width is not None]
    if len(widths) < 2:
        return result
    return apply("minimum", apply("maximum", result, 0), 2 ** max(widths) - 1)


for _name in ("and", "or", "xor"):
    formula(getattr(torch, f"bitwise_{_name}"), operands=2)(partial(_bitwise, _name))


def _shifted(left: bool, input: Value, other: Value) -> Value:
    """A shift by a negative count, or by the whole width, leaves only the sign."""
    x, count, width = cast(input, torch.int64), other, torch.iinfo(input.dtype).bits
    low, high = constant_bounds(count.datatype)
    step = Value.__mul__ if left else Value.__floordiv__
    if low is not None and low == high and 0 <= low < min(width, 63):
        return step(x, 2**low)
    for bit in range(width.bit_length() - 1):
        x = where(apply("eq", count // 2**bit % 2, 1), step(x, 2**2**bit), x)
    return where((count < 0) | (count >= width), 0 if left else (input < 0) * -1, x)


formula(torch.bitwise_left_shift, operands=2)(partial(_shifted, True))
formula(torch.bitwise_right_shift, operands=2)(partial(_shifted, False))


@kernel(torch.isnan)
def isnan(input: Value) -> Value:
    return apply("ne", input, input) if input.dtype.is_floating_point else full(input.dims, False)


def _classified(test: Callable[[Value], Value], of_integers: bool, input: Value) -> Value:
    if input.dtype.is_floating_point:
        return finished(test(input), torch.bool, (input,))
    result = full(input.dims, of_integers).copy()
    result.layout, result.inserted = layouts.preserved(input.sizes, input.layout), input.inserted
    return result


def _equals(end: float, input: Value) -> Value:
    return apply("eq", input, end)


operation("isinf", layout="own", any_rank=True)(partial(_classified, is_infinite, False))
operation("isfinite", layout="own", any_rank=True)(
    partial(_classified, lambda x: apply("abs", x) < math.inf, True)
)
kernel(torch.isposinf)(partial(_equals, math.inf))
kernel(torch.isneginf)(partial(_equals, -math.inf))


@operation("isreal", layout="preserve", any_rank=True)
def isreal(input: Value) -> Value:
    return full(input.dims, True)


@kernel(torch.isclose)
def isclose(
    input: Value, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Value:
    same = apply("eq", input, other)
    if equal_nan and input.dtype.is_floating_point and not releases.broadcasts_equal_nans():
        stretches_to(other.dims, input.dims, "with `equal_nan`, the second tensor")
    if not input.dtype.is_floating_point:
        input, other = (cast(x, torch.get_default_dtype()) for x in (input, other))
    with current().unsuspecting():
        gap = apply("abs", input - other)
        close = same | ((gap < math.inf) & (gap <= apply("abs", other) * rtol + atol))
        return close | (isnan(input) & isnan(other)) if equal_nan else close


@operation("where", layout="own", any_rank=True)
def choose(condition: Value, input: Operand | None = None, other: Operand | None = None) -> Value:
    if input is None or other is None:
        raise Unsupported("the shape of `where(condition)` depends on the values")
    probe(torch.where, condition, input, other)
    return where(condition, input, other)


@operation("Tensor.where", layout="own", any_rank=True)
def choose_from(input: Value, condition: Value, other: Operand) -> Value:
    return choose(condition, input, other)


def _masked(input: Value, mask: Value, value: Operand) -> Value:
    if isinstance(value, Value) and value.rank:
        current().fail(f"the value must have no dimensions, but it is {value}")
    probe(torch.Tensor.masked_fill, input, mask, value)
    keeps_its_kind = input.dtype.is_floating_point and not isinstance(value, Value | bool)
    fill = (
        value if keeps_its_kind or promoted(value) == input.dtype else as_value(value, input.dtype)
    )
    return cast(where(mask, fill, input), input.dtype)


@operation("masked_fill", layout="own", any_rank=True)
def masked_fill(input: Value, mask: Value, value: Operand) -> Value:
    chosen = _masked(input, mask, value)
    result = views.fresh(chosen)
    result.inserted = chosen.inserted
    return result


@operation("masked_fill_", layout="own", any_rank=True)
def masked_fill_(input: Value, mask: Value, value: Operand) -> Value:
    stretches_to(mask.dims, input.dims, "the mask")
    with current().unsuspecting():
        writes.write(input, _masked(input, movement.stretched(mask, input.dims), value), False)
    return input
