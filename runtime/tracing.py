"""Reading a term's sizes off shapes that `torch.compile` or `torch.export` keeps symbolic.

`calls.fit` needs numbers. So its reasoning is done once here, for the ranks alone, and written as a
recipe of nested tuples. PyTorch takes the recipe for a constant, and traces the arithmetic in it.
Each test in it becomes a guard, so a traced module still runs only at sizes that were verified.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from weaves.runtime.calls import Extents, Reshapes
from weaves.runtime.helpers.indexing import greater, lesser
from weaves.spec.arrays import Array
from weaves.spec.assumptions import Assumptions
from weaves.spec.conditions import AllOf, Comparison, Condition, at_least, variables_in
from weaves.spec.nodes import Node
from weaves.spec.sizes import ZERO, Atom, Extremum, Size, Var
from weaves.spec.variants import output_variants

Formula: TypeAlias = Any
"""A number, or an operation and its operands. `("at", i)` is the `i`th number known so far."""
Recipe: TypeAlias = tuple[Any, ...]
Sized: TypeAlias = tuple[tuple[int, ...], Reshapes, Reshapes]


def recipe(
    node: Node,
    assumptions: Assumptions,
    fixed: Mapping[Var, int],
    needed: Collection[Var],
    variables: Sequence[Var],
    ranks: Sequence[int],
    keywords: Sequence[str],
) -> Recipe | None:
    """How to find `variables` from inputs of these `ranks`, if they and `keywords` settle them."""
    author = _Author(dict(fixed), sum(ranks) + len(keywords))
    for i, (array, rank) in enumerate(zip(node.dom, ranks)):
        if not author.read(array, [("at", sum(ranks[:i]) + axis) for axis in range(rank)]):
            return None
    for i, name in enumerate(keywords):
        author.equations.append((assumptions.names.size(name), ("at", sum(ranks) + i)))
    author.solve(assumptions.parts)
    least = assumptions.least()
    unknown = {var: least[var] for var in least if var not in author.values}
    named = (variables_in(part) for part in assumptions.parts if not _is_floor(part))
    if not unknown.keys().isdisjoint(set(needed).union(*named)):
        return None
    author.values.update(unknown)
    floors = [at_least(Size.of(var), value) for var, value in least.items()]
    tests = [("==", author.size(size), extent) for size, extent in author.equations]
    tests += map(author.condition, (*floors, *assumptions.parts))
    outputs = tuple(
        tuple((author.condition(when), author.shape(array, True)) for when, array in variants)
        for variants in output_variants(node)
    )
    return (
        tuple(author.steps),
        ("all", *author.tests, *tests),
        tuple(author.values[var] for var in variables),
        tuple(author.shape(array, False) for array in node.dom),
        outputs,
    )


def follow(recipe: Recipe, shapes: Sequence[Extents], keywords: Sequence[int]) -> Sized | None:
    """The sizes, and the shapes to give the inputs and the outputs, unless a test fails."""
    steps, test, values, inputs, outputs = recipe
    for value in keywords:
        if isinstance(value, bool) or not isinstance(value, (int, torch.SymInt)):
            return None
    known = [extent for shape in shapes for extent in shape] + list(keywords)
    for step in steps:
        known.append(_value(step, known))
    if not _holds(test, known):
        return None
    full = []
    for variants in outputs:
        taken = [shape for when, shape in variants if _holds(when, known)]
        full.append(_shape(taken[0], known))
    sizes = tuple([_value(formula, known) for formula in values])
    return sizes, tuple([_shape(shape, known) for shape in inputs]), tuple(full)


class _Author:
    """Writes formulas. `given` counts the numbers that are known before the first step."""

    def __init__(self, values: dict[Var, Formula], given: int) -> None:
        self.values, self.given = values, given
        self.steps: list[Formula] = []
        self.tests: list[Formula] = []
        self.equations: list[tuple[Size, Formula]] = []
        self.groups: dict[Var, list[Formula]] = {}

    def read(self, array: Array, extents: list[Formula]) -> bool:
        """Equate the axes of `array` with `extents`, if the ranks agree."""
        axes = array.shape
        at = next((i for i, axis in enumerate(axes) if axis.is_ellipsis), None)
        if at is not None and len(extents) >= len(axes) - 1 and (name := axes[at].name):
            end = len(extents) - (len(axes) - 1 - at)
            group = extents[at:end]
            if len(first := self.groups.setdefault(name, group)) != len(group):
                return False
            self.tests += [("==", *pair) for pair in zip(first, group)]
            extents = [*extents[:at], ("*", *group), *extents[end:]]
        self.equations += [(axis.size, extent) for axis, extent in zip(axes, extents)]
        return len(axes) == len(extents)

    def solve(self, assumed: Sequence[Condition]) -> None:
        """Solve for each variable that comes to be alone and linear in an equation."""
        zeros = [(c.size, 0) for c in assumed if isinstance(c, Comparison) and c.relation == "=="]
        while any(self._solve(*equation) for equation in self.equations + zeros):
            pass

    def _solve(self, size: Size, extent: Formula) -> bool:
        unknown = [var for var in size.variables if var not in self.values]
        if len(unknown) != 1 or not (linear := size.linear_in(unknown[0])) or linear[0] == ZERO:
            return False
        slope, rest = map(self.size, linear)
        self.values[unknown[0]] = ("at", self.given + len(self.steps))
        self.steps.append(("//", ("+", extent, ("*", -1, rest)), slope))
        self.tests.append(("!=", slope, 0))
        return True

    def size(self, size: Size) -> Formula:
        terms = (("*", factor, *map(self._atom, atoms)) for atoms, factor in size.ordered())
        return ("+", *terms) if size.constant is None else size.constant

    def _atom(self, atom: Atom) -> Formula:
        if isinstance(atom, Var):
            return self.values[atom]
        if isinstance(atom, Extremum):
            return ("max" if atom.largest else "min", self.size(atom.left), self.size(atom.right))
        return ("//", self.size(atom.numerator), self.size(atom.divisor))

    def condition(self, condition: Condition) -> Formula:
        if isinstance(condition, Comparison):
            return (condition.relation, self.size(condition.size), 0)
        word = "all" if isinstance(condition, AllOf) else "any"
        return (word, *map(self.condition, condition.parts))

    def shape(self, array: Array, full: bool) -> tuple[Formula, ...] | None:
        """With `...` as the user's axes if `full`, and as one axis if not. None if it has none."""
        if not any(axis.is_ellipsis for axis in array.shape):
            return None
        extents = []
        for axis in array.shape:
            group = self.groups.get(axis.name) if full and axis.name else None
            extents += [self.size(axis.size)] if group is None else group
        return tuple(extents)


def _is_floor(part: Condition) -> bool:
    """Whether it says only that a size may be 0."""
    return any(part == at_least(Size.of(var), 0) for var in variables_in(part))


def _shape(formulas: tuple[Formula, ...] | None, known: list[int]) -> Extents | None:
    return None if formulas is None else tuple([_value(formula, known) for formula in formulas])


def _value(formula: Formula, known: list[int]) -> Any:
    if isinstance(formula, int):
        return formula
    if formula[0] == "at":
        return known[formula[1]]
    parts = [_value(part, known) for part in formula[1:]]
    if formula[0] == "+":
        return sum(parts)
    if formula[0] == "*":
        return math.prod(parts)
    if formula[0] == "//":
        return 0 if parts[1] == 0 else parts[0] // parts[1]
    return greater(*parts) if formula[0] == "max" else lesser(*parts)


def _holds(formula: Formula, known: list[int]) -> bool:
    if formula[0] in ("all", "any"):
        decisive: bool = formula[0] == "any"
        for part in formula[1:]:
            if _holds(part, known) == decisive:
                return decisive
        return not decisive
    left, right = _value(formula[1], known), _value(formula[2], known)
    if left >= right if formula[0] == ">=" else left == right:
        return bool(formula[0] != "!=")
    return bool(formula[0] == "!=")
