"""Sizes and conditions as plain integers, evaluated without the product's own `evaluate`."""

import dataclasses

import numpy as np

from weaves.spec.conditions import AllOf, Comparison
from weaves.spec.sizes import Quotient, Size, Var


def value_of(size, sizes):
    """[T-SIZE] `sizes` maps each variable to an integer, or to a NumPy array of them."""
    result = 0
    for monomial, factor in size.terms.items():
        for atom in monomial:
            factor = factor * _atom_value(atom, sizes)
        result = result + factor
    return result


def _atom_value(atom, sizes):
    if isinstance(atom, Var):
        return sizes[atom]
    if isinstance(atom, Quotient):
        top, bottom = value_of(atom.numerator, sizes), value_of(atom.divisor, sizes)
        return top // (bottom + (bottom == 0)) * (bottom != 0)
    left, right = value_of(atom.left, sizes), value_of(atom.right, sizes)
    return right + (left - right) * (left > right if atom.largest else left < right)


def truth_of(condition, sizes):
    """[T-CONDITION] A boolean, or an array of them."""
    if isinstance(condition, Comparison):
        value = value_of(condition.size, sizes)
        return {">=": value >= 0, "==": value == 0, "!=": value != 0}[condition.relation]
    conjunction = isinstance(condition, AllOf)
    result = conjunction
    for part in condition.parts:
        result = (np.logical_and if conjunction else np.logical_or)(result, truth_of(part, sizes))
    return result


def extents(shape, sizes):
    return tuple(value_of(axis.size, sizes) for axis in shape)


def fields_of(value):
    """The named parts of a core value, or the numbered parts of a tuple."""
    if type(value) is tuple:
        return list(enumerate(value))
    if dataclasses.is_dataclass(value):
        return [(f.name, getattr(value, f.name)) for f in dataclasses.fields(value) if f.compare]
    return []


def within(root, kind):
    """Every distinct object of `kind` inside `root`."""
    seen, stack = set(), [root]
    while stack:
        value = stack.pop()
        if id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, kind):
                yield value
            stack += [part for _, part in reversed(fields_of(value))]


def free_sizes(root):
    return sorted({var for size in within(root, Size) for var in size.variables})
