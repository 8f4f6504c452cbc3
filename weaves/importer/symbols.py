"""Sizes, and floats made from them, as the user's code sees them.

`torch.SymInt`'s node protocol is private, and only this file relies on it. Torch's argument parser
must take these objects for integers and floats; it then hands the call to our function mode.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NoReturn

import torch

from weaves.importer import frames, shims
from weaves.importer.path import current, is_running
from weaves.importer.signals import Unsupported
from weaves.spec.conditions import Condition, all_of, at_least, at_most, equal, unequal
from weaves.spec.sizes import ONE, Size, maximum, minimum, product, total

_FEW_VALUES = 8
_RELATIONS: dict[str, Callable[[Size, Size], Condition]] = {
    "eq": equal,
    "ne": unequal,
    "le": at_most,
    "ge": at_least,
    "lt": lambda a, b: at_most(a + 1, b),
    "gt": lambda a, b: at_least(a, b + 1),
}


class _Node:
    """The part of the protocol that torch asks of a number that it does not compute with."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def is_int(self) -> bool:
        return isinstance(self._owner, SymbolicInt)

    def is_float(self) -> bool:
        return not self.is_int()

    def is_symbolic(self) -> bool:
        return True

    def _no(self) -> bool:
        return False

    is_bool = is_nested_int = is_constant = has_hint = _no

    def maybe_as_int(self) -> None:
        return None

    constant_int = nested_int = maybe_as_int

    def guard_int(self, *_: object) -> int:
        return value_of(self._owner.size)

    int_ = guard_int

    def str(self) -> str:
        return repr(self._owner)

    def __getattr__(self, name: Any) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Unsupported(f"torch computes with the size `{self._owner}` in native code (`{name}`)")


def wrap_size(size: Size | int) -> Any:
    """What the user's code is given for `size`: a plain `int` where it is one."""
    size = Size.of(size)
    return SymbolicInt(size) if size.constant is None else size.constant


def value_of(size: Size | int) -> int:
    """The value of `size`, by a fork for each if it is proved to have only a few."""
    size, path = Size.of(size), current()
    if size.constant is not None:
        return size.constant
    outcome = path.shared.decider.search.smallest(path.known)
    if outcome.status == "found":
        seen = size.evaluate(outcome.values)
        reach = _FEW_VALUES
        if path.knows(at_least(size, seen - reach)) and path.knows(at_most(size, seen + reach)):
            return next(
                n for n in range(seen - reach, seen + reach + 1) if path.decide(equal(size, n))
            )
    raise Unsupported(
        f"Python needs the value of the size `{path.show(size)}` here, as in `range(n)`"
    )


def _as_size(value: object) -> Size | None:
    if isinstance(value, SymbolicInt):
        return value.size
    return Size.of(int(value)) if isinstance(value, Integral) else None


def _divided(a: Size, b: Size, combine: Callable[[Size, Size], Size]) -> Size:
    if not current().decide(unequal(b, 0)):
        raise ZeroDivisionError("integer division or modulo by zero")
    return combine(a, b)


def _power(base: Size, exponent: Size) -> Any:
    if exponent.constant is None and base.constant is not None:
        exponent = Size.of(value_of(exponent))
    if exponent.constant is None or not 0 <= exponent.constant <= 16:
        return SymbolicFloat("pow", base, exponent)
    return product([base] * exponent.constant)


_INTEGER: dict[str, Callable[[Size, Size], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": lambda a, b: _divided(a, b, current().quotient),
    "mod": lambda a, b: _divided(a, b, operator.mod),
    "pow": _power,
    "lshift": lambda a, b: a * 2 ** value_of(b),
    "rshift": lambda a, b: a // 2 ** value_of(b),
}


def _arithmetic(name: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, list | tuple) and name == "mul":
            return other * value_of(self.size)
        if not isinstance(other, SymbolicInt | SymbolicFloat | Real):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        a, b = _as_size(left), _as_size(right)
        if a is None or b is None or name == "div":
            return SymbolicFloat(name, unwrap_number(left), unwrap_number(right))
        result = _INTEGER[name](a, b)
        return wrap_size(result) if isinstance(result, Size) else result

    return method


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, SymbolicInt | SymbolicFloat | Real):
            return NotImplemented
        if not isinstance(other, _Number | Integral) and not math.isfinite(other):
            return getattr(operator, name)(0, other)
        if (outcome := _on_values(name, self, other)) is not None:
            return outcome
        (a, below), (b, under) = ratio_of(unwrap_number(self)), ratio_of(unwrap_number(other))
        outcome = current().decide(_RELATIONS[name](a * under, b * below))
        stated_equal = name == ("eq" if outcome else "ne") and frames.is_users(frames.caller())
        if stated_equal and a.var and b.var and below == under:
            current().identify(a.var, b.var)
        return outcome

    return method


def _on_values(name: str, left: Any, right: Any) -> bool | None:
    """A comparison of floats that come from tensors is a branch on data."""
    source = next(filter(None, (getattr(x, "from_tensor", None) for x in (left, right))), None)
    return None if source is None else bool(source(name, left, right))


def unwrap_number(value: Any) -> Any:
    """A `Size` for a symbolic integer, a plain number for NumPy's; anything else as it is."""
    if isinstance(value, SymbolicInt):
        return value.size
    if type(value) in (bool, int, float, SymbolicFloat) or not isinstance(value, Real):
        return value
    return int(value) if isinstance(value, Integral) else float(value)


def ratio_of(number: Any) -> tuple[Size, Size]:
    """A numerator and a positive divisor that compare and round as `number` does.

    That is so of sums and products that floating point keeps exact, and of one last division.
    """
    if isinstance(number, Size | int):
        return Size.of(number), ONE
    if type(number) is float and math.isfinite(number):
        top, bottom = Fraction(number).as_integer_ratio()
        return Size.of(top), Size.of(bottom)
    if isinstance(number, SymbolicFloat) and number.function == "div":
        (a, b), (c, d) = map(_dyadic, number.operands)
        return (a * d, b * c) if current().decide(at_least(c, 1)) else (-a * d, -b * c)
    return _dyadic(number)


def _dyadic(number: Any) -> tuple[Size, Size]:
    if not isinstance(number, SymbolicFloat):
        top, bottom = (
            ratio_of(number) if isinstance(number, Size | int | float) else _inexact(number)
        )
        return (top, bottom) if bottom.evaluate({}) <= 1024 else _inexact(number)
    if number.function == "sqrt" or (
        number.function == "pow" and repr(number.operands[1]) == "0.5"
    ):
        return _root(number), ONE
    if number.function not in ("add", "sub", "mul", "div", "id"):
        _inexact(number)
    (a, b), (c, d) = _dyadic(number.operands[0]), _dyadic(number.operands[-1])
    if number.function == "div":
        power_of_two = (c.constant or 0) > 0 and (c.constant or 0).bit_count() == 1
        if power_of_two:
            return a * d, b * c
        whole = current().knows(all_of(at_least(c, 1), equal(a * d % (b * c), 0)))
        return (current().quotient(a * d, b * c), ONE) if whole else _inexact(number)
    tops = {"add": a * d + c * b, "sub": a * d - c * b, "mul": a * c, "id": a * d}
    return tops[number.function], b * d


def _root(number: SymbolicFloat) -> Size:
    """The square root of a size that is written as a square, which floating point gets exactly."""
    square, divisor = _dyadic(number.operands[0])
    if divisor == ONE and len(square.terms) == 1:
        ((monomial, factor),) = square.terms.items()
        root = Size({monomial[::2]: math.isqrt(max(factor, 0))})
        if root * root == square and current().knows(at_least(root, 0)):
            return root
    return _inexact(number)


def _sign(number: Any) -> Size:
    """A size that is negative, zero or positive just where `number` is."""
    if not isinstance(number, SymbolicFloat):
        return number if isinstance(number, Size) else Size.of((number > 0) - (number < 0))
    function, operands, path = number.function, number.operands, current()
    if function in ("exp", "mul", "div", "id", "sqrt", "tanh"):
        return ONE if function == "exp" else product(map(_sign, operands))
    if function == "log" and not isinstance(operands[0], SymbolicFloat):
        return _sign(operands[0] - 1)
    if function in ("pow", "add"):
        signs = [_sign(x) for x in operands[: 1 if function == "pow" else 2]]
        if path.knows(all_of(at_least(total(signs), 1), *(at_least(s, 0) for s in signs))):
            return ONE
    return ratio_of(number)[0]


def _raise_outside_domain(function: str, operands: tuple[Any, ...]) -> None:
    """Python raises where a tensor would hold an infinity or NaN."""
    path, subject = current(), operands[0 if function in ("sqrt", "log", "pow") else 1]
    if getattr(subject, "from_tensor", None):
        path.shared.granted["numbers taken from tensors do not make Python's arithmetic raise"] = (
            None
        )
    elif function in ("sqrt", "log"):
        if not path.decide(at_least(_sign(subject), int(function == "log"))):
            raise ValueError("math domain error")
    elif function != "pow" and path.decide(equal(_sign(subject), 0)):
        raise ZeroDivisionError("division by zero")
    elif function == "pow" and not path.decide(at_least(_sign(subject), 1)):
        exponent = operands[1]
        if type(exponent) not in (int, float, Size):
            _inexact(exponent)
        if path.decide(all_of(equal(_sign(subject), 0), at_most(_sign(exponent), -1))):
            raise ZeroDivisionError("zero cannot be raised to a negative power")
        if type(exponent) is float and exponent % 1 and path.decide(at_most(_sign(subject), -1)):
            raise Unsupported("this power of a negative number is complex")


def _inexact(number: object) -> NoReturn:
    raise Unsupported(f"this depends on how `{number}` rounds in floating point")


class _Number:
    """What symbolic integers and floats have in common."""

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", True)
    __floordiv__, __rfloordiv__ = _arithmetic("floordiv"), _arithmetic("floordiv", True)
    __mod__, __rmod__ = _arithmetic("mod"), _arithmetic("mod", True)
    __pow__, __rpow__ = _arithmetic("pow"), _arithmetic("pow", True)
    __eq__, __ne__ = _comparison("eq"), _comparison("ne")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("lt", "le", "gt", "ge"))

    def __hash__(self) -> int:
        if not frames.is_users(frames.caller()):  # einops then does without its cache
            raise TypeError("a symbolic size cannot be hashed")
        return hash(value_of(self.size)) if isinstance(self, SymbolicInt) else _inexact(self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __format__(self, _: str = "") -> str:
        if is_running():
            current().printed_a_size = True
        return repr(self)

    __str__ = __format__

    def __deepcopy__(self, _: object) -> Any:
        return self

    def __floor__(self) -> Any:
        top, bottom = ratio_of(unwrap_number(self))
        return wrap_size(current().quotient(top, bottom))

    def __ceil__(self) -> Any:
        return -math.floor(_negated(self))

    def __trunc__(self) -> Any:
        return math.floor(self) if self >= 0 else math.ceil(self)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            _inexact(self)
        top, bottom = ratio_of(unwrap_number(self))
        nearest = (2 * top + bottom) // (2 * bottom)
        tie = current().decide(equal((2 * top + bottom) % (2 * bottom), 0))
        return wrap_size(nearest - nearest % 2 if tie else nearest)

    def __int__(self) -> int:
        shims.retry_with_stand_ins()
        return value_of(unwrap_number(math.trunc(self)))

    def __float__(self) -> float:
        shims.retry_with_stand_ins()
        top, bottom = ratio_of(unwrap_number(self))
        return value_of(top) / value_of(bottom)

    def sqrt(self) -> SymbolicFloat:
        """NumPy's `sqrt` of an object calls this."""
        return SymbolicFloat("sqrt", unwrap_number(self))

    def _weaves_call(self, name: str, *arguments: Any) -> Any:
        """One of the `shims` on symbolic `arguments`."""
        operands = [unwrap_number(argument) for argument in arguments]
        if name == "int":
            return math.trunc(self)
        if name in ("log2", "log10") or (name == "log" and len(operands) == 2):
            base = operands[1] if name == "log" else int(name[3:])
            return SymbolicFloat(
                "div", SymbolicFloat("log", operands[0]), SymbolicFloat("log", base)
            )
        return SymbolicFloat({"float": "id", "fabs": "abs"}.get(name, name), *operands)


def _negated(number: Any) -> Any:
    if isinstance(number, SymbolicFloat) and number.function == "div":
        return SymbolicFloat(
            "div", SymbolicFloat("mul", number.operands[0], -1), number.operands[1]
        )
    return -number


class SymbolicInt(_Number, torch.SymInt):
    """A size. A comparison forks the run if it has to, and gives a real `bool`."""

    def __init__(self, size: Size) -> None:
        self.size, self.node = size, _Node(self)

    __class__ = int  # type: ignore[assignment]  # so that `isinstance(n, int)` holds
    __hash__ = _Number.__hash__
    __lshift__, __rlshift__ = _arithmetic("lshift"), _arithmetic("lshift", True)
    __rshift__ = _arithmetic("rshift")

    def __index__(self) -> int:
        shims.retry_with_stand_ins()
        return value_of(self.size)

    def __trunc__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __and__(self, mask: Any) -> Any:
        low_bits = type(mask) is int and mask >= 0 and (mask + 1).bit_count() == 1
        return self % (mask + 1) if low_bits else value_of(self.size) & mask

    def __sym_max__(self, other: Any) -> Any:
        return wrap_size(maximum(self.size, unwrap_number(other)))

    def __sym_min__(self, other: Any) -> Any:
        return wrap_size(minimum(self.size, unwrap_number(other)))

    def __sym_float__(self) -> SymbolicFloat:
        return SymbolicFloat("id", self.size)

    def __repr__(self) -> str:
        return self.size.render()


class SymbolicFloat(_Number, torch.SymFloat):
    """An elementwise `function` of sizes, numbers, one-element tensors and others like it."""

    def __init__(self, function: str, *operands: Any) -> None:
        self.function, self.operands, self.node = function, operands, _Node(self)
        sources = (getattr(operand, "from_tensor", None) for operand in operands)
        self.from_tensor: Callable[..., Any] | None = next(filter(None, sources), None)
        if function in ("div", "floordiv", "mod", "sqrt", "log", "pow"):
            _raise_outside_domain(function, operands)

    __class__ = float  # type: ignore[assignment]
    __hash__ = _Number.__hash__

    def __abs__(self) -> SymbolicFloat:
        return SymbolicFloat("abs", self)

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.operands))})"


class SymbolicShape(tuple[Any, ...]):
    """Stands in for `torch.Size`, whose `numel` needs values."""

    __class__ = torch.Size  # type: ignore[assignment]

    def numel(self) -> Any:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return SymbolicShape(item) if isinstance(key, slice) else item

    def __add__(self, other: Any) -> Any:
        return SymbolicShape((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return SymbolicShape((*other, *self)) if isinstance(other, tuple) else NotImplemented
