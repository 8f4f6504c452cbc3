"""New tensors. Devices are ignored, and memory that is not initialised holds zeros."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch

from weaves.importer import algebra, movement, pointwise, views
from weaves.importer.constants import lifted
from weaves.importer.extents import listed, need_at_least
from weaves.importer.formulas import as_value, is_plain, where, widened
from weaves.importer.operations.casts import Format, converted, layout_in
from weaves.importer.operations.scalars import item
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, declared, dtype_of, full
from weaves.importer.registry import operation, probe
from weaves.importer.signals import Unsupported
from weaves.importer.symbols import SymbolicFloat, unwrap_number
from weaves.importer.values import Extent, Operand, Scalar, Value, dim_of
from weaves.spec.arrays import Datatype, Shape
from weaves.spec.conditions import all_of, any_of, at_least, at_most, equal
from weaves.spec.sizes import Size, ceiling

Maker = Callable[[Shape, torch.dtype], Value]
_WINDOWS = {
    "hann_window": (0.5, -0.5),
    "hamming_window": (0.54, -0.46),
    "blackman_window": (0.42, -0.5, 0.08),
}
"""The weights of each window's cosines."""


def chosen_dtype(
    default: torch.dtype | None = None,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: Any = None,
    requires_grad: bool | None = False,
    pin_memory: bool = False,
    generator: torch.Generator | None = None,
) -> torch.dtype:
    """The dtype that a factory's usual options ask for."""
    if layout not in (None, torch.strided):
        raise Unsupported("sparse tensors are not followed")
    dtype = dtype or default or torch.get_default_dtype()
    pointwise.datatype_of(dtype)
    if requires_grad and not dtype.is_floating_point:
        current().fail("only floating-point tensors can require gradients")
    return dtype


def number_of(argument: Any) -> Any:
    """A number, given as one or as a tensor."""
    return item(argument) if isinstance(argument, Value) else argument


def shape_of(sizes: Sequence[Any], size: Any = None) -> Shape:
    """The axes for sizes that come one by one, as one sequence, or under the keyword `size`."""
    found = [number_of(entry) for entry in listed(sizes, size)]
    if not all(isinstance(entry, int | Size) for entry in found):
        current().fail("sizes must be integers")
    dims = tuple(map(dim_of, found))
    need_at_least(0, [dim.size for dim in dims], "the sizes")
    return dims


def like(input: Value, result: Value, memory_format: Format) -> Value:
    """`result`, laid out as a `*_like` factory does."""
    result = result.copy()
    result.layout, result.inserted = layout_in(memory_format, input), input.inserted
    result.sources = input.sources
    return result


def register_family(name: str, make: Maker, random: bool = False, method: bool = True) -> None:
    """Register `name` and `name_like`, and with `method` also `new_name`."""

    def sized(*sizes: Any, size: Any = None, memory_format: Format = None, **options: Any) -> Value:
        result = views.fresh(make(shape_of(sizes, size), chosen_dtype(**options)))
        result.layout = layout_in(memory_format, result) if memory_format else result.layout
        return result

    def new_like(input: Value, *, memory_format: Format = None, **options: Any) -> Value:
        return like(input, make(input.dims, chosen_dtype(input.dtype, **options)), memory_format)

    def new_from(input: Value, *sizes: Any, **options: Any) -> Value:
        return sized(*sizes, default=input.dtype, **options)

    operation(name, layout="own", random=random)(sized)
    operation(f"{name}_like", layout="own", any_rank=True, random=random)(new_like)
    if method:
        operation(f"new_{name}", layout="own", any_rank=True, random=random)(new_from)


def _constant(value: Operand, dims: Shape, dtype: torch.dtype) -> Value:
    return full(dims, value, dtype)


register_family("zeros", partial(_constant, 0))
register_family("ones", partial(_constant, 1))
register_family("empty", partial(_constant, 0), random=True)


def _filled(dims: Shape, value: Operand, dtype: torch.dtype) -> Value:
    if isinstance(value, Value):
        if value.rank:
            current().fail(f"the value must have no dimensions, but it is {value}")
    else:
        count = min(2, math.prod(2 if d.size.constant is None else d.size.constant for d in dims))
        probe(torch.full, (count,), value, dtype=dtype)
    return full(dims, value, dtype)


def _kind_of(value: Operand) -> torch.dtype:
    """The dtype that a number infers, even if it is given as a tensor."""
    if not isinstance(value, Value):
        return dtype_of(value)
    return dtype_of(0.0 if value.dtype.is_floating_point else value.dtype == torch.bool or 1)


@operation("full", layout="contiguous")
def full_(size: Any, fill_value: Operand, **options: Any) -> Value:
    return _filled(shape_of((), size), fill_value, chosen_dtype(_kind_of(fill_value), **options))


@operation("new_full", layout="contiguous", any_rank=True)
def new_full(input: Value, size: Any, fill_value: Operand, **options: Any) -> Value:
    return _filled(shape_of((), size), fill_value, chosen_dtype(input.dtype, **options))


@operation("full_like", layout="own", any_rank=True)
def full_like(
    input: Value, fill_value: Operand, *, memory_format: Format = None, **options: Any
) -> Value:
    dtype = chosen_dtype(input.dtype, **options)
    return like(input, _filled(input.dims, fill_value, dtype), memory_format)


@operation("scalar_tensor", layout="contiguous")
def scalar_tensor(s: Operand, **options: Any) -> Value:
    return _filled((), s, chosen_dtype(**options))


@operation("eye", layout="contiguous")
def eye(n: Extent, m: Extent | None = None, **options: Any) -> Value:
    rows, columns = shape_of((n, n if m is None else m))
    column = movement.with_unit(pointwise.arange(rows), 1)
    with current().unsuspecting():
        return cast(apply("eq", column, pointwise.arange(columns)), chosen_dtype(**options))


def _count(start: Any, end: Any, step: Any) -> Size:
    """How many elements `arange` gives."""
    path, message = current(), "the step must lead from the start towards the end"
    if all(isinstance(x, int | Size) for x in (start, end, step)):
        span, stride = Size.of(end + 0) - (start + 0), Size.of(step + 0)
        rises = all_of(at_least(stride, 1), at_least(span, 0))
        if not (span.var and path.knows(rises)):
            path.need(any_of(rises, all_of(at_most(stride, -1), at_most(span, 0))), message)
        return ceiling(span, stride) if path.decide(rises) else ceiling(-span, -stride)
    if not any(isinstance(x, Size | SymbolicFloat) for x in (start, end, step)):
        if not step or not math.isfinite(end - start) or not (end - start) * step >= 0:
            path.fail(message)
        return Size.of(math.ceil((end - start) / step))
    if is_plain(step, 0):
        path.fail(message)
    steps = SymbolicFloat("div", SymbolicFloat("sub", end, start), step)
    path.need(at_least(unwrap_number(math.floor(steps)), 0), message)
    return Size.of(unwrap_number(math.ceil(steps)))


@operation("arange", layout="contiguous")
def arange(*bounds: Any, start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Value:
    if len(bounds) == 1 and end is None:
        bounds = (start, *bounds)
    start, end, step = map(number_of, (*bounds, *(start, end, step)[len(bounds) :]))
    whole = all(isinstance(x, int | Size) for x in (start, end, step))
    dtype = chosen_dtype(torch.int64 if whole else None, **options)
    probe(torch.arange, 1, dtype=dtype)
    if not whole and not dtype.is_floating_point:
        if not all(isinstance(x, int | Size) or x % 1 == 0 for x in (start, end, step)):
            raise Unsupported("an integer `arange` with fractional bounds is not followed")
        start, end, step = (x if isinstance(x, Size) else int(x) for x in (start, end, step))
    result = pointwise.arange(_count(start, end, step))
    if dtype.is_floating_point and not whole:
        result = cast(result, torch.float64)
    result = result if is_plain(step, 1) else result * step
    return cast(result if is_plain(start, 0) else result + start, dtype)


def _spaced(start: Operand, end: Operand, steps: Extent) -> Value:
    """In `float64`, and from the nearer end as PyTorch does, so that both ends are exact."""
    if any(isinstance(x, Value) and x.rank for x in (start, end)):
        current().fail("the start and the end must have no dimensions")
    (axis,) = shape_of((steps,))
    first, last = (as_value(x, torch.float64) for x in (start, end))
    place, step = pointwise.arange(axis), (last - first) / apply("maximum", axis.size - 1, 1)
    early = place < apply("maximum", axis.size // 2, 1)
    return where(early, first + step * place, last + step * (place - (axis.size - 1)))


@operation("linspace", layout="contiguous")
def linspace(start: Operand, end: Operand, steps: Extent, **options: Any) -> Value:
    dtype = chosen_dtype(**options)
    probe(torch.linspace, 0, 1, 2, dtype=dtype)
    if not dtype.is_floating_point:
        start, end = (as_value(x, dtype) for x in (start, end))
    first, last = (as_value(x, widened(dtype)) for x in (start, end))
    result = cast(_spaced(start, end, steps), widened(dtype))
    lowest, highest = apply("minimum", first, last), apply("maximum", first, last)
    return cast(apply("minimum", apply("maximum", result, lowest), highest), dtype)  # for its range


@operation("logspace", layout="contiguous")
def logspace(
    start: Operand, end: Operand, steps: Extent, base: Scalar = 10.0, **options: Any
) -> Value:
    dtype = chosen_dtype(**options)
    probe(torch.logspace, 0, 1, 2, dtype=dtype)
    if not dtype.is_floating_point:
        raise Unsupported("an integer `logspace` depends on how its powers round")
    return cast(apply("pow", base, _spaced(start, end, steps)), dtype)


def _window(name: str, window_length: Extent, periodic: bool = True, **options: Any) -> Value:
    (axis,), dtype = shape_of((window_length,)), chosen_dtype(**options)
    probe(getattr(torch, name), 2, dtype=dtype)
    period = apply("maximum", axis.size - int(not periodic), 1)
    angle = cast(pointwise.arange(axis), widened(dtype)) * (2 * math.pi) / period
    level, *weights = _WINDOWS[name]
    waves = (apply("cos", angle * k) * weight for k, weight in enumerate(weights, 1))
    return cast(where(apply("eq", axis.size, 1), 1, reduce(Value.__add__, waves) + level), dtype)


for _name in _WINDOWS:
    operation(_name, layout="contiguous")(partial(_window, _name))


def _entries(data: Any) -> list[Any]:
    if isinstance(data, list | tuple):
        return [entry for row in data for entry in _entries(row)]
    return [data]


def _nested(data: Any, dtype: torch.dtype) -> Value:
    if not isinstance(data, list | tuple):
        if not isinstance(data, Value):
            return full((), data, dtype)
        current().need(equal(data.numel, 1), f"{data} is in a list, so it must have one element")
        return cast(movement.without_units(data, range(data.rank)), dtype)
    rows = [movement.with_unit(_nested(row, dtype), 0) for row in data]
    if not rows or any(row.sizes != rows[0].sizes for row in rows):
        current().fail("the nested lists must have equal lengths")
    return algebra.concatenated(rows, 0) if len(rows) > 1 else rows[0]


def _from_data(data: Any, dtype: torch.dtype | None, copy: bool, **options: Any) -> Value:
    if isinstance(data, Value):
        return converted(data, chosen_dtype(data.dtype, dtype=dtype, **options), copy)
    entries = _entries(data)
    if any(isinstance(entry, Value | Size | SymbolicFloat) for entry in entries):
        kinds = (x.dtype if isinstance(x, Value) else dtype_of(x) for x in entries)
        dtype = chosen_dtype(reduce(torch.promote_types, kinds), dtype=dtype, **options)
        return views.fresh(_nested(data, dtype))
    try:
        real = torch.tensor(data, dtype=dtype, device="cpu")
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        current().fail(str(error).split("\n")[0])
    return converted(lifted(real), chosen_dtype(real.dtype, **options), True)


@operation("tensor", layout="own", any_rank=True)
def tensor(data: Any, *, dtype: torch.dtype | None = None, **options: Any) -> Value:
    return _from_data(data, dtype, True, **options)


@operation("new_tensor", layout="own", any_rank=True)
def new_tensor(input: Value, data: Any, dtype: torch.dtype | None = None, **options: Any) -> Value:
    return _from_data(data, dtype or input.dtype, True, **options)


@operation("Tensor.new", layout="own", any_rank=True, random=True)
def new(input: Value, *sizes: Any, device: Any = None) -> Value:
    if len(sizes) == 1 and isinstance(sizes[0], list):
        return new_tensor(input, sizes[0])
    if not all(isinstance(size, int | Size) for size in sizes):
        raise Unsupported("`new` is followed on separate sizes or on a list of elements")
    return views.fresh(full(shape_of(sizes or (0,)), 0, input.dtype))


@operation("as_tensor", layout="own", any_rank=True)
def as_tensor(data: Any, dtype: torch.dtype | None = None, device: Any = None) -> Value:
    return _from_data(data, dtype, False)


@operation("asarray", layout="own", any_rank=True)
def asarray(
    obj: Any, *, dtype: torch.dtype | None = None, copy: bool | None = None, **options: Any
) -> Value:
    if not isinstance(obj, Value | list | tuple | int | float | Size) or copy is False:
        raise Unsupported("`asarray` is not followed where it must share memory with its argument")
    return _from_data(obj, dtype, bool(copy), **options)


@operation("one_hot", layout="contiguous", any_rank=True)
def one_hot(input: Value, num_classes: Extent = -1) -> Value:
    path, classes = current(), dim_of(number_of(num_classes))
    if input.dtype != torch.int64:
        path.fail(f"the classes must be torch.int64, not {input.dtype}")
    if path.decide(equal(classes.size, -1)):
        if (known := path.concrete.get(input.wire)) is None or not known.numel():
            raise Unsupported("without `num_classes`, the shape of `one_hot` depends on the values")
        classes = dim_of(int(known.max()) + 1)
    path.need(at_least(classes.size, 1), "there must be at least one class")
    wire = declared(algebra.as_position(input, classes.size).wire, Datatype.below(classes.size))
    column = movement.with_unit(Value(wire, input.dims, input.dtype, (input,)), input.rank)
    with path.unsuspecting():
        return cast(apply("eq", column, pointwise.arange(classes)), torch.int64)
