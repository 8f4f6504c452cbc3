"""The sizes of traced arrays, as a traced function sees them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from weaves.spec.arrays import Axis
from weaves.spec.errors import BadTerm
from weaves.spec.origins import here
from weaves.spec.sizes import Size


def _arithmetic(
    combine: Callable[[Size, Size], Size], reflected: bool = False
) -> Callable[[Extent, Extent | int], Extent]:
    def method(self: Extent, other: Extent | int) -> Any:
        if not isinstance(other, Extent | int):
            return NotImplemented
        sizes = self.axis.size, size_of(other)
        return Extent(Axis(combine(*(sizes[::-1] if reflected else sizes))))

    return method


class Extent:
    """An axis, or a size worked out from axes. It stands for every size, so it has no value."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)

    def __neg__(self) -> Extent:
        return Extent(Axis(-self.axis.size))

    def _has_no_value(self) -> NoReturn:
        raise BadTerm(
            f"{here()}: the size `{self}` is symbolic, so Python cannot branch on it or count to "
            "it; use `wv.cases` or `.repeat`, or `wv.constant` to compute with it"
        )

    def _compare(self, other: object) -> Any:
        return self._has_no_value() if isinstance(other, Extent | int) else NotImplemented

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare
    __bool__ = __index__ = __float__ = _has_no_value

    def __repr__(self) -> str:
        return self.axis.render()


def size_of(value: Extent | int) -> Size:
    return value.axis.size if isinstance(value, Extent) else Size.of(value)
