"""The datatypes of an operator's results, with interval bounds for integers [T-BOUNDS]."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import assert_never

from weaves.spec import operators as op
from weaves.spec.arrays import BOOL, INT, REAL, Arrays, Datatype, Machine, Number, Shape, volume
from weaves.spec.sizes import ONE, ZERO, Size, maximum, minimum, product

_MAX_BOUND_WEIGHT = 60
_MAX_BOUND = 2**64


def integers(low: Size | None, high: Size | None) -> Datatype:
    """A bounded integer type. A bound too intricate or too large to be of use is dropped."""

    def useful(bound: Size | None) -> Size | None:
        if not bound or bound.weight > _MAX_BOUND_WEIGHT:
            return None
        return bound if all(abs(c) <= _MAX_BOUND for c in bound.terms.values()) else None

    return Datatype("int", useful(low), useful(high))


def join(*datatypes: Datatype) -> Datatype:
    """The least datatype that holds the values of all: bool, then int, then real."""
    if all(datatype == datatypes[0] for datatype in datatypes):
        return datatypes[0]
    if any(datatype.kind == "real" for datatype in datatypes):
        return _real(datatypes)
    return reduce(_hull, map(numeric, datatypes))


def numeric(datatype: Datatype) -> Datatype:
    """Booleans count as 0 and 1."""
    return Datatype("int", ZERO, ONE) if datatype.kind == "bool" else datatype


def with_fill(datatype: Datatype, fill: Number) -> Datatype:
    """The datatype of a read that may give `fill`."""
    if datatype.kind == "real" or (datatype.kind == "bool" and fill in (0, 1)):
        return datatype
    if isinstance(fill, float) or fill.denominator != 1:
        return REAL
    return join(datatype, _point(Size.of(int(fill))))


def results(operator: op.Operator, seen: Arrays, made: tuple[Shape, ...]) -> tuple[Datatype, ...]:
    """What `operator` gives for the target arrays `seen`, on the target shapes `made`."""
    types = [array.datatype for array in seen]
    match operator:
        case op.Identity() | op.Gather():
            return (types[0],)
        case op.Elementwise(function):
            return (_elementwise(function, types),)
        case op.Cast(kind, machine):
            keeps_bounds = kind == "int" and types[0].kind != "real"
            return (numeric(types[0]) if keeps_bounds else Datatype(kind, machine=machine),)
        case op.Constant(value):
            if isinstance(value, Size):
                return (_point(value),)
            return (BOOL if isinstance(value, bool) else REAL,)
        case op.Coordinate():
            return (Datatype.below(volume(made[0])),)
        case op.Contract(labels):
            sizes = {i: a.size for ids, x in zip(labels, seen) for i, a in zip(ids, x.shape)}
            term = reduce(lambda a, b: _elementwise("mul", (a, b)), types)
            return (_elementwise("mul", (term, _point(product(sizes.values())))),)
        case op.Reduce(fold):
            if fold == "sum":
                return (_elementwise("mul", (types[0], _point(volume(seen[0].shape)))),)
            return (INT if fold == "prod" and types[0].kind != "real" else types[0],)
        case op.Softmax() | op.Normalize() | op.Dropout() | op.Noise():
            return (_real(types),)
        case op.Concatenate():
            return (join(*types),)
        case op.ScatterAdd():
            return (_elementwise("mul", (types[0], integers(ZERO, volume(seen[0].shape)))),)
        case op.TopK():
            return (types[0], Datatype.below(volume(seen[0].shape)))
        case op.Categorical():
            return (Datatype.below(volume(seen[0].shape)),)
        case _:
            assert_never(operator)


def _real(datatypes: Sequence[Datatype]) -> Datatype:
    machines: set[Machine] = {datatype.machine for datatype in datatypes if datatype.machine}
    if len(machines) > 1:
        return Datatype("real", machine="float64" if "float64" in machines else "float32")
    return Datatype("real", machine=machines.pop()) if machines else REAL


def _point(value: Size) -> Datatype:
    return integers(value, value)


def _both(combine: Callable[[Size, Size], Size], a: Size | None, b: Size | None) -> Size | None:
    return combine(a, b) if a and b else None


def _either(combine: Callable[[Size, Size], Size], a: Size | None, b: Size | None) -> Size | None:
    return combine(a, b) if a and b else a or b


def _hull(a: Datatype, b: Datatype) -> Datatype:
    return integers(_both(minimum, a.low, b.low), _both(maximum, a.high, b.high))


def _corners(combine: Callable[[Size, Size], Size], a: Datatype, b: Datatype) -> Datatype:
    """The range of a function that is monotone in each argument while the other is held."""
    if not (a.low and a.high and b.low and b.high):
        return INT
    ends = dict.fromkeys(combine(x, y) for x in (a.low, a.high) for y in (b.low, b.high))
    return integers(reduce(minimum, ends), reduce(maximum, ends))


def _scaled(a: Datatype, factor: int) -> Datatype:
    low, high = (a.low, a.high) if factor >= 0 else (a.high, a.low)
    return integers(low and low * factor, high and high * factor)


def _fixed(a: Datatype) -> int | None:
    return a.low.constant if a.low and a.low == a.high else None


def _elementwise(function: str, types: Sequence[Datatype]) -> Datatype:
    family = op.FUNCTIONS[function].family
    if family in ("comparison", "logic"):
        return BOOL
    if family == "choice":
        return join(*types[1:])
    if family == "real" or any(datatype.kind == "real" for datatype in types):
        return _real(types)
    return _interval(function, numeric(types[0]), numeric(types[-1]))


def _interval(function: str, a: Datatype, b: Datatype) -> Datatype:
    match function:
        case "neg":
            return _scaled(a, -1)
        case "abs":
            return _interval("relu", _interval("maximum", a, _scaled(a, -1)), a)
        case "sign":
            return integers(-ONE, ONE)
        case "relu":
            return _interval("maximum", a, _point(ZERO))
        case "add":
            return integers(_both(Size.__add__, a.low, b.low), _both(Size.__add__, a.high, b.high))
        case "sub":
            return _interval("add", a, _scaled(b, -1))
        case "minimum":
            return integers(_both(minimum, a.low, b.low), _either(minimum, a.high, b.high))
        case "maximum":
            return integers(_either(maximum, a.low, b.low), _both(maximum, a.high, b.high))
        case "mul":
            for scaled, factor in ((a, _fixed(b)), (b, _fixed(a))):
                if factor is not None:
                    return _scaled(scaled, factor)
            return _corners(Size.__mul__, a, b)
        case "floordiv":  # [W-DIVISOR] keeps the divisor on one side of 0
            if (by := _fixed(b) or 0) > 0:
                return integers(a.low and a.low // by, a.high and a.high // by)
            return _corners(Size.__floordiv__, a, b)
        case "mod":
            return integers(b.low and minimum(b.low + 1, 0), b.high and maximum(b.high - 1, 0))
    raise AssertionError(f"no interval rule for {function}")
