"""Saying briefly when a term does work."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from weaves.spec.conditions import (
    FALSE,
    TRUE,
    AllOf,
    Comparison,
    Condition,
    all_of,
    any_of,
    at_least,
    conjuncts,
    negation,
)
from weaves.spec.sizes import Quotient, Size

Entails = Callable[[Condition, Condition], bool]
"""Whether the assumptions and a first condition are shown to give a second."""


def simplest(conditions: Sequence[Condition], entails: Entails) -> Condition:
    """A short condition that, under the assumptions, says just what all of `conditions` say."""
    parts = list(conjuncts(all_of(*conditions)))
    for _ in range(2):
        for i, part in reversed(list(enumerate(parts))):
            parts[i] = _simplified(part, all_of(*parts[:i], *parts[i + 1 :]), entails)
        parts = list(conjuncts(all_of(*parts)))
    return all_of(*parts)


def _simplified(condition: Condition, context: Condition, entails: Entails) -> Condition:
    if entails(context, condition):
        return TRUE
    if entails(context, negation(condition)):
        return FALSE
    if isinstance(condition, Comparison):
        return _without_quotient(condition, context, entails)
    parts = list(condition.parts)
    every = isinstance(condition, AllOf)
    for i, part in enumerate(parts):
        others = parts[:i] + parts[i + 1 :]
        beside = all_of(context, *(others if every else map(negation, others)))
        parts[i] = _simplified(part, beside, entails)
    return all_of(*parts) if every else any_of(*parts)


def _without_quotient(comparison: Comparison, context: Condition, entails: Entails) -> Condition:
    """`n//d >= c` is `n >= c*d`, and `n//d <= c` is `n < (c + 1)*d`, for a positive `d`."""
    for atom in comparison.size.atoms() if comparison.relation == ">=" else ():
        linear = comparison.size.linear_in(atom)
        if isinstance(atom, Quotient) and linear and linear[0].constant in (1, -1):
            if entails(context, at_least(atom.divisor, 1)):
                rest: Size = linear[1]
                if linear[0].constant == 1:
                    return at_least(atom.numerator, -rest * atom.divisor)
                return at_least((rest + 1) * atom.divisor - 1, atom.numerator)
    return comparison
