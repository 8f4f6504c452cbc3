"""Arithmetic on sympy expressions. Booleans are sympy's logical expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

import sympy

from weaves.semantics import numbers
from weaves.semantics.arithmetic import Arithmetic
from weaves.semantics.numbers import INFINITY, UNDEFINED, Exact
from weaves.spec.arrays import INT, Datatype, Kind
from weaves.spec.operators import FUNCTIONS

_HALF = sympy.Rational(1, 2)


def _round(x: Any) -> Any:
    up = sympy.floor(x + _HALF)
    return sympy.Piecewise((up - 1, sympy.Eq(sympy.Mod(x, 2), _HALF)), (up, True))


def _gelu_tanh(x: Any) -> Any:
    inner = sympy.sqrt(2 / sympy.pi) * (x + sympy.Rational("0.044715") * x**3)
    return x / 2 * (1 + sympy.tanh(inner))


_NAMESAKES = "sign exp log sqrt sin cos tan asin acos atan atan2 sinh cosh tanh erf floor"
_FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in _NAMESAKES.split()},
    **{name: getattr(operator, name) for name in ("neg", "add", "sub", "mul", "pow")},
    **{n: getattr(sympy, n.title()) for n in "abs mod eq ne lt le gt ge not and or xor".split()},
    "relu": lambda x: sympy.Max(x, 0),
    "floordiv": lambda a, b: sympy.floor(a / b),
    "minimum": sympy.Min,
    "maximum": sympy.Max,
    "div": operator.truediv,
    "expm1": lambda x: sympy.exp(x) - 1,
    "log1p": lambda x: sympy.log(1 + x),
    "rsqrt": lambda x: 1 / sympy.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + sympy.exp(-x)),
    "softplus": lambda x: sympy.log(1 + sympy.exp(x)),
    "silu": lambda x: x / (1 + sympy.exp(-x)),
    "gelu": lambda x: x / 2 * (1 + sympy.erf(x / sympy.sqrt(2))),
    "gelu_tanh": _gelu_tanh,
    "ceil": sympy.ceiling,
    "round": _round,
}


def _is_logical(x: Any) -> bool:
    return not isinstance(x, sympy.Expr)


class SymbolicArithmetic(Arithmetic[Any]):
    """A formula holds wherever the element that it stands for is defined."""

    symbolic = True

    def number(self, value: Exact) -> Any:
        return sympy.sympify(value)

    def known(self, x: Any) -> Exact | None:
        if x is sympy.true or x is sympy.false:
            return bool(x)
        if isinstance(x, sympy.Rational):
            return Fraction(x.p, x.q)
        return {sympy.oo: INFINITY, -sympy.oo: -INFINITY, sympy.nan: UNDEFINED}.get(x)

    def cast(self, x: Any, datatype: Datatype) -> Any:
        if (value := self.known(x)) is not None:
            return self.number(numbers.cast(value, datatype.kind))
        if _is_logical(x):
            return x if datatype.kind == "bool" else sympy.Piecewise((1, x), (0, True))
        if datatype.kind == "bool":
            return sympy.Ne(x, 0)
        if datatype.kind == "int" and not x.is_integer:
            return sympy.sign(x) * sympy.floor(abs(x))
        return x

    def apply(self, function: str, *arguments: Any) -> Any:
        if any(x is sympy.nan for x in arguments):
            return sympy.nan
        values = [value for x in arguments if (value := self.known(x)) is not None]
        if len(values) == len(arguments):
            result = numbers.apply(function, *values)
            if FUNCTIONS[function].family != "real" or not all(
                map(numbers.is_finite, (result, *values))
            ):
                return self.number(result)
        if function in ("div", "floordiv", "mod") and arguments[1] == 0:
            return sympy.nan
        if function in ("minimum", "maximum") and _is_logical(arguments[0]):
            function = "and" if function == "minimum" else "or"
        formula = _FORMULAS[function](*arguments)
        return sympy.nan if isinstance(formula, sympy.Expr) and formula.has(sympy.I) else formula

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if condition is sympy.nan:
            return condition
        if (value := self.known(condition)) is not None:
            return then() if value else otherwise()
        return self._cases([(then(), condition), (otherwise(), True)])

    def pick(self, index: Any, count: int, element: Callable[[int], Any]) -> Any:
        if index is sympy.nan:
            return index
        if (value := self.known(index)) is not None:
            return element(int(value))
        return self._cases([(element(i), sympy.Eq(index, i)) for i in range(count)])

    def sum_of_products(self, terms: Iterable[Sequence[Any]], kind: Kind) -> Any:
        return sympy.Add(*(sympy.Mul(*factors) for factors in terms))

    def ranking(self, elements: Sequence[Any], count: int) -> list[tuple[Any, Any]]:
        if any(x is sympy.nan for x in elements):
            return [(sympy.nan, sympy.nan)] * count
        heights = [self.cast(x, INT) if _is_logical(x) else x for x in elements]

        def beaten_by(i: int, j: int) -> Any:
            return self.cast(self.apply("ge" if j < i else "gt", heights[j], heights[i]), INT)

        everyone = range(len(elements))
        ranks = [sympy.Add(*(beaten_by(i, j) for j in everyone if j != i)) for i in everyone]

        def ranked(items: Iterable[Any], rank: int) -> Any:
            return self._cases([(x, sympy.Eq(own, rank)) for x, own in zip(items, ranks)])

        positions = list(map(sympy.Integer, everyone))
        return [(ranked(elements, rank), ranked(positions, rank)) for rank in range(count)]

    def _cases(self, cases: list[tuple[Any, Any]]) -> Any:
        """The first value whose condition holds. One of them does."""
        if not cases:
            return sympy.nan
        if any(_is_logical(value) for value, _ in cases):
            return sympy.Ne(self._cases([(self.cast(x, INT), when) for x, when in cases]), 0)
        return sympy.Piecewise(*cases[:-1], (cases[-1][0], True))


SYMBOLIC = SymbolicArithmetic()


def symbols(name: str, datatype: Datatype) -> Callable[[tuple[int, ...]], Any]:
    """The elements of an unknown array: `name[i, j]`. A boolean is a number that is not 0."""
    facts = {"real" if datatype.kind == "real" else "integer": True}

    def element(point: tuple[int, ...]) -> Any:
        symbol = sympy.Symbol(name, **facts)
        return SYMBOLIC.cast(sympy.IndexedBase(symbol)[point] if point else symbol, datatype)

    return element
