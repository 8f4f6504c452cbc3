"""Constants, casts and elementwise functions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import torch

from weaves.importer import layouts, ranges
from weaves.importer.pairing import broadcast
from weaves.importer.path import current
from weaves.importer.signals import Unsupported
from weaves.importer.symbols import SymbolicFloat
from weaves.importer.values import Extent, Operand, Recipe, Scalar, Value, dim_of, nameless
from weaves.spec import operators as op
from weaves.spec import roots
from weaves.spec.arrays import BOOL, INT, REAL, Array, Axis, Datatype, Machine, Shape
from weaves.spec.conditions import all_of, at_least, at_most
from weaves.spec.nodes import Node, identity
from weaves.spec.sizes import Size

_MACHINES: dict[torch.dtype, Machine] = {
    torch.bfloat16: "bfloat16",
    torch.float16: "float16",
    torch.float32: "float32",
    torch.float64: "float64",
}
_NARROW = (torch.uint8, torch.int8, torch.int16)


def datatype_of(dtype: torch.dtype) -> Datatype:
    if dtype in _MACHINES:
        return (
            REAL
            if dtype == current().shared.working
            else Datatype("real", machine=_MACHINES[dtype])
        )
    if dtype in (*_NARROW, torch.int32, torch.int64, torch.bool):
        return BOOL if dtype == torch.bool else INT
    raise Unsupported(f"tensors of {dtype} are not followed")


def _pointwise(*arguments: Any) -> Node:
    *arrays, operator, degree = arguments
    return roots.pointwise(operator, *arrays, degree=degree)


def _declared(array: Array, datatype: Datatype | None, shape: Shape | None) -> Node:
    return identity((Array(datatype or array.datatype, array.shape if shape is None else shape),))


def declared(wire: int, datatype: Datatype | None = None, shape: Shape | None = None) -> int:
    """`wire` under another type. The checker proves that it fits."""
    array = current().graph.wires[wire]
    if datatype in (None, array.datatype) and shape in (None, array.shape):
        return wire
    return current().emit(_declared, (wire,), datatype, shape)[0]


def _raw(function: str, *wires: int) -> int:
    """`function` on wires of which the first has all the axes."""
    shape = current().graph.wires[wires[0]].shape
    return current().emit(_pointwise, wires, op.Elementwise(function), shape)[0]


def _integer(value: Extent) -> int:
    return current().emit(roots.constant, (), Size.of(value))[0]


def conformed(wire: int, dtype: torch.dtype) -> int:
    """`wire` converted to `dtype`, wrapping round as 8- and 16-bit integers do."""
    path, wanted = current(), datatype_of(dtype)
    array = path.graph.wires[wire]
    if (array.datatype.kind, array.datatype.machine) != (wanted.kind, wanted.machine):
        (wire,) = path.emit(_pointwise, (wire,), op.Cast(wanted.kind, wanted.machine), array.shape)
    if dtype in _NARROW:
        limits, have = torch.iinfo(dtype), path.graph.wires[wire].datatype
        if have.low and have.high:
            if path.knows(all_of(at_least(have.low, limits.min), at_most(have.high, limits.max))):
                return wire
        wire = _raw("mod", _raw("sub", wire, _integer(limits.min)), _integer(2**limits.bits))
        wire = _raw("add", wire, _integer(limits.min))
    return wire


def made(wire: int, dims: Iterable[Axis], dtype: torch.dtype, after: Iterable[Value] = ()) -> Value:
    """The value on `wire`, converted to `dtype`."""
    return Value(conformed(wire, dtype), dims, dtype, after)


def _bounded(wire: int, low: Extent | None, high: Extent | None) -> int:
    for function, bound in (("maximum", low), ("minimum", high)):
        wire = wire if bound is None else _raw(function, wire, _integer(bound))
    return wire


def bounded(x: Value, low: Extent | None, high: Extent | None) -> Value:
    """`x`, whose integers are known to lie from `low` to `high`, under a datatype that says so."""
    return Value(_bounded(x.wire, low, high), x.dims, x.dtype, (x,))


def cast(x: Value, dtype: torch.dtype) -> Value:
    """`x` as `dtype`: itself if it is one already."""
    if x.dtype == dtype:
        return x
    wire, recipe = conformed(x.wire, dtype), x.recipe
    if x.dtype.is_floating_point and dtype in (torch.int32, torch.int64):
        current().shared.granted["reals that are converted to integers are finite"] = None
        recipe = Recipe(wire, "trunc", (recipe,))
        wire = _bounded(wire, *ranges.truncated_range(recipe))
    result = Value(wire, x.dims, dtype, (x,))
    if dtype not in _NARROW:
        result.recipe = Recipe(wire, "nonzero" if dtype == torch.bool else "id", (recipe,))
    result.inserted, result.layout = x.inserted, layouts.preserved(x.sizes, x.layout)
    return result


def dtype_of(value: Scalar) -> torch.dtype:
    if isinstance(value, bool):
        return torch.bool
    return torch.int64 if isinstance(value, int | Size) else torch.get_default_dtype()


def _scalar(value: Operand, beside: torch.dtype | None = None) -> Value:
    """A number as a value with no axes, which takes its neighbours' format.

    One that has to be computed is computed in a format fine enough for the dtype `beside` it.
    """
    if isinstance(value, Value):
        return value
    path, dtype = current(), dtype_of(value)
    if isinstance(value, SymbolicFloat):
        fine = torch.float64 if torch.float64 in (beside, path.shared.working) else torch.float32
        operands = [cast(_scalar(operand, fine), fine) for operand in value.operands]
        return operands[0] if value.function == "id" else apply(value.function, *operands)
    if not isinstance(value, bool | int | float | Size):
        raise Unsupported(f"an operand of type {type(value).__name__} is not followed")
    if isinstance(value, float) and math.isnan(value):
        return apply("div", _scalar(0.0), _scalar(0.0))
    literal = (
        value
        if isinstance(value, bool | Size)
        else Size.of(value)
        if isinstance(value, int)
        else (value if math.isinf(value) else Fraction(repr(value)))
    )
    (wire,) = path.emit(roots.constant, (), literal)
    result = Value(wire, (), path.shared.working if dtype.is_floating_point else dtype)
    result.recipe, result.layout = Recipe(wire, constant=value), layouts.contiguous(())
    return result


def full(dims: Iterable[Axis | Extent], value: Operand, dtype: torch.dtype | None = None) -> Value:
    """A contiguous tensor filled with a number, or with a value that has no axes."""
    shape = tuple(map(dim_of, dims))
    dtype = dtype or (value.dtype if isinstance(value, Value) else dtype_of(value))
    one = cast(_scalar(value, dtype), dtype)
    (wire,) = (
        current().emit(_pointwise, (one.wire,), op.Identity(), nameless(shape))
        if shape
        else (one.wire,)
    )
    result = Value(wire, shape, one.dtype, (one,))
    result.recipe, result.layout = (
        Recipe(wire, "id", (one.recipe,)),
        layouts.contiguous(result.sizes),
    )
    return result


def arange(dim: Axis | Extent) -> Value:
    """0, 1, ... along one axis, as `int64`."""
    axis = dim_of(dim)
    (wire,) = current().emit(roots.coordinate, (), Axis(axis.size))
    result = Value(wire, (axis,), torch.int64)
    result.layout = layouts.contiguous(result.sizes)
    return result


def noise(dims: Iterable[Axis | Extent], law: Any, dtype: torch.dtype) -> Value:
    """Independent `"normal"` or `"uniform"` reals."""
    shape = tuple(map(dim_of, dims))
    (wire,) = current().emit(roots.source, (), op.Noise(law), nameless(shape))
    result = made(wire, shape, dtype)
    result.recipe = Recipe(result.wire, law)
    return result


def dropout(x: Value, rate: float) -> Value:
    operator = op.Dropout(Fraction(repr(float(rate))))
    (wire,) = current().emit(_pointwise, (x.wire,), operator, x.array.shape)
    return made(wire, x.dims, x.dtype, (x,))


def promoted(*operands: Operand) -> torch.dtype:
    """PyTorch's result type: tensors with axes count most, then those with none, then numbers."""
    return _promoted(
        tuple(
            (x.dtype, 2 if x.rank else 1) if isinstance(x, Value) else (dtype_of(x), 0)
            for x in operands
        )
    )


@lru_cache(maxsize=1024)
def _promoted(kinds: tuple[tuple[torch.dtype, int], ...]) -> torch.dtype:
    def category(dtype: torch.dtype) -> int:
        return 2 if dtype.is_floating_point else int(dtype != torch.bool)

    (result, level), *rest = sorted(kinds, key=lambda kind: -kind[1])
    top = result
    for dtype, own in rest:
        if own != level:
            level, top = own, result
        if own == max(k[1] for k in kinds) or category(dtype) > category(top):
            result = torch.promote_types(result, dtype)
    return result


def apply(function: str, *operands: Operand, dtype: torch.dtype | None = None) -> Value:
    """One of the core's elementwise `FUNCTIONS`, with PyTorch's broadcasting and promotion."""
    path, family = current(), op.FUNCTIONS[function].family
    common = promoted(*(operands[1:] if family == "choice" else operands))
    if family == "real" and not common.is_floating_point:
        common = torch.get_default_dtype()
    dtype = dtype or (torch.bool if family in ("comparison", "logic") else common)
    values = [_scalar(operand, common) for operand in operands]
    dims = broadcast(values)
    inputs = [_prepared(value, torch.bool if family == "logic" else common) for value in values]
    if family == "choice":
        inputs = [cast(values[0], torch.bool), *_narrowed(values[0], inputs[1:])]
    wires = tuple([value.wire for value in inputs])
    (wire,) = path.emit(_pointwise, wires, op.Elementwise(function), nameless(dims))
    result = made(wire, dims, dtype, values)
    if result.wire == wire:
        result.recipe = Recipe(wire, function, tuple([value.recipe for value in inputs]))
    result.inserted = frozenset(i for v in values for i in v.inserted if dims[i].size.constant == 1)
    laid = [laid_as(value, common) for value in values]
    if family == "choice":
        laid[0] = laid_as(values[0], torch.bool)
    result.layout = layouts.elementwise(result.sizes, laid)
    return result


def laid_as(x: Operand, dtype: torch.dtype) -> layouts.Laid:
    """How a kernel in `dtype` finds `x` in memory: an operand of another dtype is copied first."""
    if not isinstance(x, Value):
        return (), layouts.contiguous(())
    return x.sizes, x.layout if x.dtype == dtype else layouts.preserved(x.sizes, x.layout)


def _prepared(value: Value, common: torch.dtype) -> Value:
    """The core promotes kinds itself; only a format of its own, or a test, needs a cast."""
    working = current().shared.working
    if value.dtype.is_floating_point:
        needed = value.dtype != working or common == torch.bool
    else:
        needed = common != working if common.is_floating_point else common in (*_NARROW, torch.bool)
    return cast(value, common) if needed else value


def _narrowed(test: Value, branches: Sequence[Value]) -> list[Value]:
    """Integer branches of `where`, clamped to the range that they have where they are chosen."""
    narrowed = []
    for branch, chosen in zip(branches, (True, False)):
        if branch.datatype.kind == "int" and branch.recipe.constant is None:
            facts, wire = ranges.facts_of(test.recipe, chosen), branch.wire
            for function, bound in ranges.clamps(branch.recipe, facts):
                wire = _raw(function, wire, _integer(bound))
            branch = (
                branch if wire == branch.wire else Value(wire, branch.dims, branch.dtype, (branch,))
            )
        narrowed.append(branch)
    return narrowed
