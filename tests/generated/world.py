"""The free sizes of one random term, what is assumed of them, and a supply of axes over them."""

import copy
import itertools
import math
from dataclasses import replace

import numpy as np

from tests.generated.integers import extents, truth_of
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import all_of, any_of, at_least, at_most, equal, unequal
from weaves.spec.expressions import parse_condition
from weaves.spec.sizes import Size, Var, ceiling, maximum, minimum

GRID = (0, 1, 2, 3, 4, 5, 7, 12, 1009)
"""The generator believes what holds at all these values; the checker then has to prove it."""
ASSUMPTIONS = (
    "{0} >= 0",
    "{0} >= 0",
    "{0} >= 2",
    "{0} <= 5",
    "{0} <= {1}",
    "{0} == {1}",
    "{0} % 2 == 0",
    "{0} != {1} or {0} == 1",
)
MAX_ELEMENTS, MAX_ELEMENTS_AT_THREE, MAX_RANK = 64, 600, 5


class Misfit(Exception):
    """A random choice that does not suit the wires at hand. The move is drawn again."""


def insist(holds):
    if not holds:
        raise Misfit


class World:
    """`sizes` are those at which the term will be run; `here` marks those of the current branch."""

    def __init__(self, rng, tame):
        self.rng, self.tame = rng, tame
        self.variables = [Var(name) for name in "nmk"[: rng.choice((1, 2, 2, 3, 3))]]
        points = np.array(list(itertools.product(GRID, repeat=len(self.variables))))
        self.grid = dict(zip(self.variables, points.T))
        self.assume = []
        if rng.random() < 0.5:
            names = rng.sample([var.name for var in self.variables], len(self.variables))
            self.assume = [rng.choice(ASSUMPTIONS).format(names[0], names[-1])]
        self.anywhere = np.ones(len(points), dtype=bool)
        for var in self.variables:
            self.anywhere &= self.grid[var] >= (f"{var.name} >= 0" not in self.assume)
        for text in self.assume:
            self.anywhere &= truth_of(parse_condition(text), self.grid)
        self.here = self.anywhere
        small = points[self.anywhere & (points <= 4).all(axis=1)].tolist()
        odds = [math.prod((3, 2, 5, 5, 1)[value] for value in point) for point in small]
        self.sizes = dict(zip(self.variables, rng.choices(small, odds)[0]))
        self.serials = itertools.count(1)
        self.weights = []
        self.repeats = ()
        self.around = ()

    def inside(self, axes=(), repeated=False, condition=None):
        """This world within a lift or scan over `axes`, or within a branch."""
        inner = copy.copy(self)
        inner.around += axes
        inner.repeats += axes if repeated else ()
        if condition is not None:
            inner.here = self.here & truth_of(condition, self.grid)
            insist(inner.here.any())
        return inner

    def chance(self, probability):
        return self.rng.random() < probability

    def knows(self, condition, anywhere=False):
        """Whether `condition` holds in this branch, or else in all."""
        return bool(
            np.all(truth_of(condition, self.grid) | ~(self.anywhere if anywhere else self.here))
        )

    def nonempty(self, *axes):
        return all(self.knows(at_least(axis.size, 1)) for axis in axes)

    def elements(self, shape):
        return math.prod(max(1, extent) for extent in extents(shape, self.sizes))

    def affordable(self, shape):
        whole = self.around + tuple(shape)
        at_three = extents(whole, dict.fromkeys(self.variables, 3))
        return (
            len(shape) <= MAX_RANK
            and self.elements(whole) <= MAX_ELEMENTS
            and math.prod(max(1, extent) for extent in at_three) <= MAX_ELEMENTS_AT_THREE
        )

    def sized(self, size):
        """A new axis of `size`, or of 0 where that would be negative."""
        size = Size.of(size)
        if not self.knows(at_least(size, 0), anywhere=True):
            size = maximum(size, 0)
        insist(size.weight <= 8)
        return Axis(size, self.name())

    def name(self):
        return Var(f"a{next(self.serials)}") if self.chance(0.6) else None

    def variable(self):
        return Size.of(self.rng.choice(self.variables))

    def positive(self):
        """A size of at least 1 everywhere, for a stride or a divisor."""
        if self.chance(0.75):
            return Size.of(self.rng.choice((1, 2, 2, 3)))
        size = self.variable()
        return size + 1 if f"{size} >= 0" in self.assume else size

    def axis(self, nonempty=False):
        rng, n, m = self.rng, self.variable(), self.variable()
        kind = rng.choices(("free", "literal", "unit", "derived", "merged"), (9, 5, 1, 3, 1))[0]
        if kind == "free":
            axis = Axis.free(n.var)
        elif kind == "merged":
            axis = Axis.merged((self.axis(nonempty), self.axis(nonempty)))
            axis = replace(axis, name=self.name())
        elif kind == "derived":
            quotients = (n // 2, n // self.positive(), ceiling(n, 2), n % 2)
            others = (n + 1, n - 1, n - m + 1, 2 * n, minimum(n, m), minimum(n, 2), maximum(n, m))
            axis = self.sized(rng.choice(quotients + others))
        else:
            axis = UNIT if kind == "unit" else self.sized(rng.choice((2, 2, 2, 3, 3, 3, 4, 1)))
        return self.axis(True) if nonempty and not self.nonempty(axis) else axis

    def shape(self, *ranks):
        return tuple(self.axis() for _ in range(self.rng.choice(ranks)))

    def condition(self):
        n, m, bound = self.variable(), self.variable(), self.rng.choice((2, 3))
        simple = [at_least(n, bound), equal(n, 1), equal(n % 2, 0), unequal(n, bound)]
        simple += [at_most(n, m), equal(n, m), at_least(n * m, 4)] if n != m else []
        first, second = self.rng.sample(simple, 2)
        return self.rng.choice((first, first, first, all_of(first, second), any_of(first, second)))
