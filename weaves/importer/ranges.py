"""Ranges that the core's integer bounds cannot see: through reals, and under a `where`'s test.

A range becomes a clamp in the term, which changes no element that is used.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from weaves.importer.path import current
from weaves.importer.values import Recipe
from weaves.spec.sizes import Size

Interval: TypeAlias = tuple[float, float]
Fact: TypeAlias = tuple[Recipe, str, Recipe]
_ANY: Interval = (-math.inf, math.inf)
_DEPTH = 12
_SLACK = 2.0**-20
"""More than one operation's rounding in float32. Narrower formats are not followed."""
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_RISING: dict[str, Callable[[float], float]] = {
    "id": lambda x: x,
    "relu": lambda x: max(x, 0),
    "tanh": math.tanh,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "trunc": lambda x: x if math.isinf(x) else math.trunc(x),
    "floor": lambda x: x if math.isinf(x) else math.floor(x),
    "ceil": lambda x: x if math.isinf(x) else math.ceil(x),
    "round": lambda x: x if math.isinf(x) else round(x),
}
_EXACT = ("id", "relu", "trunc", "floor", "ceil", "round", "minimum", "maximum", "where", "abs")


def facts_of(test: Recipe, holds: bool) -> list[Fact]:
    """Comparisons of integers that are true wherever `test` is `holds`."""
    if test.function == "not":
        return facts_of(test.operands[0], not holds)
    if test.function == ("and" if holds else "or"):
        return [fact for operand in test.operands for fact in facts_of(operand, holds)]
    wires = current().graph.wires
    if test.function not in _NEGATED or any(
        wires[x.wire].datatype.kind != "int" for x in test.operands
    ):
        return []
    (a, b), relation = test.operands, test.function if holds else _NEGATED[test.function]
    return [(a, relation, b), (b, _MIRRORED[relation], a)]


def _limits(facts: list[Fact]) -> Iterator[tuple[int, str, Size]]:
    """For each fact, a wire and a clamp that does not change it."""
    for subject, relation, other in facts:
        datatype = current().graph.wires[other.wire].datatype
        if relation[0] == "l" and datatype.high:
            yield subject.wire, "minimum", datatype.high - (relation == "lt")
        elif relation[0] == "g" and datatype.low:
            yield subject.wire, "maximum", datatype.low + (relation == "gt")


def clamps(recipe: Recipe, facts: list[Fact]) -> Iterator[tuple[str, Size]]:
    """The functions and bounds that leave an integer wire unchanged where `facts` hold."""
    given: dict[int, Interval] = {}
    for wire, function, bound in _limits(facts):
        if wire == recipe.wire:
            yield function, bound
        elif bound.constant is not None:
            side = (
                (bound.constant, math.inf) if function == "maximum" else (-math.inf, bound.constant)
            )
            given[wire] = _meet(given.get(wire, _ANY), side)
    if given:
        for function, end, before in zip(
            ("maximum", "minimum"), integer_range(recipe, given), integer_range(recipe)
        ):
            if end is not None and end != before:
                yield function, Size.of(end)


def integer_range(
    recipe: Recipe, given: Mapping[int, Interval] = {}
) -> tuple[int | None, int | None]:
    low, high = _interval(recipe, given, _DEPTH)
    return (
        math.ceil(low) if abs(low) < 2**53 else None,
        math.floor(high) if abs(high) < 2**53 else None,
    )


def _meet(a: Interval, b: Interval) -> Interval:
    return max(a[0], b[0]), min(a[1], b[1])


def _interval(recipe: Recipe, given: Mapping[int, Interval], depth: int) -> Interval:
    path = current()
    datatype = path.graph.wires[recipe.wire].datatype
    if datatype.kind == "bool":
        return 0, 1
    if datatype.kind == "real" and "16" in (datatype.machine or str(path.shared.working)):
        return _ANY
    low, high = (bound and bound.constant for bound in (datatype.low, datatype.high))
    found: Interval = (-math.inf if low is None else low, math.inf if high is None else high)
    if isinstance(recipe.constant, float):
        found = recipe.constant, recipe.constant
    elif recipe.function and depth:
        operands = [_interval(operand, given, depth - 1) for operand in recipe.operands]
        ends = _through(recipe.function, operands)
        if not any(map(math.isnan, ends)):
            rounds = datatype.kind == "real" and (recipe.function not in _EXACT or _is_large(ends))
            found = _meet(found, _widened(ends) if rounds else ends)
    return _meet(found, given.get(recipe.wire, _ANY))


def _is_large(ends: Interval) -> bool:
    return any(2**24 < abs(end) < math.inf for end in ends)


def _widened(ends: Interval) -> Interval:
    low, high = (end * (1 + side * math.copysign(_SLACK, end)) for end, side in zip(ends, (-1, 1)))
    return low, high


def _through(function: str, operands: list[Interval]) -> Interval:
    (a, b), (c, d) = operands[0], operands[-1]
    if function in _RISING:
        return _RISING[function](a), _RISING[function](b)
    match function:
        case "add":
            return a + c, b + d
        case "sub":
            return a - d, b - c
        case "neg":
            return -b, -a
        case "abs":
            return max(a, -b, 0), max(-a, b)
        case "minimum":
            return min(a, c), min(b, d)
        case "maximum":
            return max(a, c), max(b, d)
        case "where":
            return min(operands[1][0], c), max(operands[1][1], d)
        case "mul":
            ends = [x * y if x and y else 0 for x in (a, b) for y in (c, d)]
            return min(ends), max(ends)
        case "div" if c > 0 or d < 0:
            return _through("mul", [(a, b), (1 / d, 1 / c)])
        case "log" if a > 0:
            return math.log(a), math.log(max(a, b))
        case "sqrt" if a >= 0:
            return math.sqrt(a), math.sqrt(max(a, b))
        case "sin" | "cos":
            return -1, 1
    return _ANY
