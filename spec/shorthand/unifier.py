"""Identifying axes by position. What cannot be identified stays apart, for the checker to judge."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from weaves.spec.arrays import Array, Axis, Datatype, Shape, volume
from weaves.spec.sizes import ONE, ZERO, Size, Var
from weaves.spec.substitution import Substitution, variables_of


class Unifier:
    """A union-find over axis names and sizes.

    A `fixed` variable never changes. One that belongs to `signatures` may only be renamed, and
    never to another name of the same signature.
    """

    def __init__(
        self,
        fixed: Callable[[Var], bool],
        signatures: Callable[[Var], frozenset[Hashable]] = lambda var: frozenset(),
    ) -> None:
        self._fixed, self._own_signatures = fixed, signatures
        self._gained: dict[Var, frozenset[Hashable]] = {}
        self._names: dict[Var, Var | None] = {}
        self._sizes: dict[Var, Size] = {}
        self._factors: dict[Var, Shape] = {}

    def size(self, size: Size) -> Size:
        while bound := {var: self._sizes[var] for var in size.variables if var in self._sizes}:
            size = size.substitute(bound)
        return size

    def axis(self, axis: Axis) -> Axis:
        name, factors = self._identity(axis.name)
        size, factors = self.size(axis.size), tuple(map(self.axis, axis.factors or factors))
        return Axis(size, name, factors if factors and volume(factors) == size else ())

    def array(self, array: Array) -> Array:
        datatype = array.datatype
        if datatype.low or datatype.high:
            low, high = (bound and self.size(bound) for bound in (datatype.low, datatype.high))
            datatype = Datatype("int", low, high)
        return Array(datatype, tuple(map(self.axis, array.shape)))

    def substitution(self, then: Substitution | None = None) -> Substitution:
        """All that has been identified so far, followed by the renaming `then`."""
        after = then or Substitution()
        identities = {var: self._identity(var) for var in (*self._names, *self._factors)}
        return Substitution(
            {**after.sizes, **{var: after(self.size(size)) for var, size in self._sizes.items()}},
            {**after.names, **{var: after(name) for var, (name, _) in identities.items()}},
            {v: after(tuple(map(self.axis, fs))) for v, (_, fs) in identities.items() if fs},
        )

    def unify_arrays(self, given: tuple[Array, ...], expected: tuple[Array, ...]) -> None:
        """Unify wires of equal rank, then let free bounds such as `int<v>` follow what is given."""
        pairs = [
            pair
            for a, b in zip(given, expected)
            if len(a.shape) == len(b.shape)
            for pair in zip(a.shape, b.shape)
        ]
        # Plain axes first: they may settle the factors of merged ones.
        for left, right in sorted(pairs, key=lambda pair: pair[1].size.var is None):
            self.unify(left, right)
        for a, b in zip(given, expected):
            if a.datatype.high and b.datatype.high and b.datatype.low == ZERO:
                self._follow(self.size(a.datatype.high + 1), b.datatype.high + 1)

    def unify(self, given: Axis, expected: Axis) -> None:
        left, right = self.axis(given), self.axis(expected)
        if left == right:
            return
        if left.factors and right.factors:
            for a, b in ((left.factors, right.factors), (left.leaves(), right.leaves())):
                if len(a) == len(b) and all(map(self._may_pair, a, b)):
                    for pair in zip(a, b):
                        self.unify(*pair)
                    break
        if left.name and right.name and left.name != right.name:
            if merged := self._merge(left.name, right.name):
                self._names[merged[1]] = merged[0]
        elif right.name and not left.name and right.size.var == right.name:
            if self._flexible(right.name) and right.name not in left.size.variables:
                self._names[right.name] = None
        self._equate(left, right)

    def _may_pair(self, a: Axis, b: Axis) -> bool:
        gap = (a.size - b.size).constant
        return gap is None or gap == 0

    def _identity(self, name: Var | None) -> tuple[Var | None, Shape]:
        factors: Shape = ()
        while name:
            factors = factors or self._factors.get(name, ())
            if name not in self._names:
                break
            name = self._names[name]
        return name, factors

    def _signatures(self, var: Var) -> frozenset[Hashable]:
        return self._own_signatures(var) | self._gained.get(var, frozenset())

    def _flexible(self, var: Var) -> bool:
        return not (self._fixed(var) or self._signatures(var))

    def _merge(self, a: Var, b: Var) -> tuple[Var, Var] | None:
        """The variable to keep (the leftmost) and the one to drop, if the two may be one."""
        kept, dropped = sorted((a, b), key=lambda var: (not self._fixed(var), abs(var.serial)))
        if self._fixed(dropped):
            return None
        if carried := self._signatures(dropped):
            if carried & self._signatures(kept) and self._identity(dropped)[0] != kept:
                return None
            self._gained[kept] = self._signatures(kept) | carried
        return kept, dropped

    def _equate(self, left: Axis, right: Axis) -> None:
        a, b = self.size(left.size), self.size(right.size)
        if a == b:
            return
        if a.var and b.var:
            if merged := self._merge(a.var, b.var):
                self._sizes[merged[1]] = Size.of(merged[0])
            return
        for var, axis, size, other in ((b.var, right, a, left), (a.var, left, b, right)):
            if var and self._flexible(var) and var not in size.variables:
                self._sizes[var] = size
                if other.factors and axis.name == var and var not in variables_of(other.factors):
                    self._factors[var] = other.factors
                return
        self._solve(a, b, right)

    def _solve(self, given: Size, expected: Size, axis: Axis) -> None:
        """Take the last free size in `expected`, as in `(h d)` or `(n + 1)`, from `given`."""
        unknown = [v for leaf in axis.leaves() for v in sorted(self.size(leaf.size).variables)]
        for var in reversed(unknown):
            if var not in given.variables and self._flexible(var):
                if (linear := expected.linear_in(var)) and linear[0] != ZERO:
                    slope, rest = linear
                    self._sizes[var] = given - rest if slope == ONE else (given - rest) // slope
                    return

    def _follow(self, given: Size, expected: Size) -> None:
        var = expected.var
        if var and var not in self._sizes and var not in given.variables and self._flexible(var):
            self._sizes[var] = given
            if given.var and var not in self._names and self._identity(given.var)[0] != var:
                self._names[var] = given.var
