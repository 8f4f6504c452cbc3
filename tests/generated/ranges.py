"""The values that an operator can give at concrete sizes, found by trying them [T-BOUNDS]."""

import itertools
import math
import operator
from functools import cache, reduce
from typing import NamedTuple

from tests.generated.integers import value_of
from weaves.spec import operators as op
from weaves.spec.sizes import Size

ON_INTEGERS = {
    "neg": operator.neg,
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "relu": lambda x: max(x, 0),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "minimum": min,
    "maximum": max,
}
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
LOGIC = ("not", "and", "or", "xor")
FAR = 10**30
"""Stands for an absent bound."""


class Values(NamedTuple):
    """A kind, and its least and greatest value."""

    kind: str
    low: int = -FAR
    high: int = FAR

    @property
    def empty(self):
        return self.low > self.high

    def inside(self, other):
        return self.empty or (other.low <= self.low and self.high <= other.high)

    def tried(self):
        """All the values of a short range; of a long one, those near its ends and near 0."""
        near = (self.low + 20, 0, self.high - 20)
        candidates = {centre + step for centre in near for step in range(-20, 21)}
        return [value for value in candidates if self.low <= value <= self.high]


REALS, BOOLEANS = Values("real"), Values("bool", 0, 1)


def declared(datatype, sizes):
    if datatype.kind != "int":
        return REALS if datatype.kind == "real" else BOOLEANS
    low = -FAR if datatype.low is None else value_of(datatype.low, sizes)
    return Values("int", low, FAR if datatype.high is None else value_of(datatype.high, sizes))


def span(values):
    values = [max(-FAR, min(FAR, value)) for value in values]
    return Values("int", min(values, default=1), max(values, default=0))


def union(*parts):
    kinds = {part.kind for part in parts}
    if "real" in kinds or kinds == {"bool"}:
        return REALS if "real" in kinds else BOOLEANS
    return span(end for part in parts if not part.empty for end in (part.low, part.high))


def filled(values, fill):
    """[T-AFFINE] A fill that the datatype lacks widens it."""
    if values.kind == "bool" and fill in (0, 1):
        return values
    whole = math.isfinite(fill) and fill == int(fill)
    return union(values, span([int(fill)]) if whole else REALS)


@cache
def applied(function, *arguments):
    if function in COMPARISONS + LOGIC:
        return BOOLEANS
    if function == "where":
        return union(*arguments[1:])
    if function not in ON_INTEGERS or any(values.kind == "real" for values in arguments):
        return REALS
    points = itertools.product(*(values.tried() for values in arguments))
    divides = function in ("floordiv", "mod")
    return span(ON_INTEGERS[function](*p) for p in points if not (divides and p[1] == 0))


def _sum_of(count, values):
    if values.kind == "real":
        return REALS
    return applied("mul", values, span([count])) if count else span([0])


def _product_of(factors):
    return reduce(lambda a, b: applied("mul", a, b), factors, span([1]))


def results(action, given, taken, made, sizes):
    """What `action` gives for the `given` values, on targets of the extents `taken` and `made`."""
    count = math.prod(taken[0]) if taken else 0
    match action:
        case op.Identity() | op.Gather() | op.Reduce("max" | "min"):
            return [given[0]]
        case op.Elementwise(function):
            return [applied(function, *given)]
        case op.Cast("int"):
            return [given[0]._replace(kind="int")]
        case op.Cast("bool") | op.Constant(bool()):
            return [BOOLEANS]
        case op.Constant(Size() as size):
            return [span([value_of(size, sizes)])]
        case op.Coordinate():
            return [Values("int", 0, made[0][0] - 1)]
        case op.Contract(labels):
            extent = {i: n for indices, shape in zip(labels, taken) for i, n in zip(indices, shape)}
            return [_sum_of(math.prod(extent.values()), _product_of(given))]
        case op.Reduce("sum"):
            return [_sum_of(count, given[0])]
        case op.Reduce("prod") if given[0].kind != "real":
            return [_product_of([given[0]] * min(count, 200))]
        case op.Concatenate():
            return [union(*given)]
        case op.ScatterAdd():
            return [union(_sum_of(count, given[0]), span([0]))]
        case op.TopK():
            return [given[0], Values("int", 0, count - 1)]
        case op.Categorical():
            return [Values("int", 0, count - 1)]
    return [REALS]
