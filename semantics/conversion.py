"""From the arrays that users have to tables, and back."""

from __future__ import annotations

from fractions import Fraction
from numbers import Rational, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from weaves.semantics import numbers
from weaves.semantics.arithmetic import Arithmetic
from weaves.semantics.numbers import Exact
from weaves.semantics.sizing import Sizing
from weaves.semantics.tables import Extents, Point, Table
from weaves.spec.arrays import Array, Datatype
from weaves.spec.errors import BadInput

AnyArray: TypeAlias = NDArray[Any]


def as_numpy(value: Any, label: str) -> AnyArray:
    """A NumPy array of `value`'s elements, none of them changed."""
    if hasattr(value, "detach"):  # a torch tensor; NumPy has no format narrower than float16
        tensor = value.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return np.asarray((tensor.float() if narrow else tensor).numpy())
    if isinstance(value, np.ndarray):
        return value
    try:
        return np.array(value, dtype=object)
    except ValueError:
        raise BadInput(f"{label} is not a rectangular array") from None


def is_symbolic(x: object) -> bool:
    return any(base.__module__.startswith("sympy.") for base in type(x).__mro__)


def has_symbols(array: AnyArray) -> bool:
    return array.dtype == object and any(
        map(is_symbolic, {type(x): x for x in array.flat}.values())
    )


def as_table(
    values: AnyArray, array: Array, sizing: Sizing, arithmetic: Arithmetic[Any], label: str
) -> Table[Any]:
    """`values` as a value of `array`. Each element is examined when it is first read."""
    datatype, shape = array.datatype, sizing.extents(array.shape)
    flat = values.reshape(shape)
    low, high = sizing.bounds(datatype)

    def element(point: Point) -> Any:
        given = flat.item(point)
        if arithmetic.symbolic and is_symbolic(given):
            return arithmetic.cast(given, datatype) if datatype.kind == "bool" else given
        x = _exact(given)
        if x is None:
            raise BadInput(f"{label} holds {given!r} at {list(point)}, which is not a number")
        value = numbers.cast(x, datatype.kind)
        if datatype.kind != "real" and not numbers.is_undefined(x):
            if value != x or not low <= x <= high:
                span = f", from {low} to {high}" if datatype.low or datatype.high else ""
                raise BadInput(
                    f"{label} holds {given!r} at {list(point)}, but is `{datatype.kind}`{span}"
                )
        return arithmetic.number(value)

    return Table(datatype, shape, element)


def _exact(x: object) -> Exact | None:
    if isinstance(x, np.generic):
        x = x.item()
    if isinstance(x, bool | int | Fraction):
        return x
    if isinstance(x, Rational):
        return Fraction(x)
    return numbers.cast(float(x), "real") if isinstance(x, Real) else None


def from_table(table: Table[Any], shape: Extents, symbolic: bool) -> AnyArray:
    """Reals, symbols and whatever no machine integer holds stay Python objects."""
    elements = table.elements()
    dtype: Any = object if symbolic else _native(table.datatype, elements)
    array = np.empty(len(elements), dtype)
    array[:] = elements
    return array.reshape(shape)


def _native(datatype: Datatype, elements: tuple[Exact, ...]) -> Any:
    if datatype.kind == "real" or not all(-(2**63) <= x < 2**63 for x in elements):
        return object
    return np.bool_ if datatype.kind == "bool" else np.int64
