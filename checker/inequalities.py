"""Showing that a polynomial is not negative, from others that are not.

Its inferences, all over the integers:

- *shift*: no coefficient is negative once each atom is its lower bound plus a natural number;
- *combine*: `p >= 0` if `a*p + (a - 1) - m*f >= 0`, where `a >= 1`, `m >= 0` and `f >= 0`;
- *quotient*: for `d >= 1`, `d*(n//d) <= n <= d*(n//d) + d - 1`; so `n//d >= c` if `n >= c*d`;
- *extremum*: `max(a, b)` is at least both; `min(a, b)` is at most both, and keeps a shared bound;
- *factor*: if `m*x >= 1` and `m >= 0`, then `x >= 1`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from weaves.spec.sizes import Atom, Extremum, Monomial, Quotient, Size, divide_monomial

_STEPS = 60
DEPTH = 5


@dataclass
class Effort:
    """The steps left to one proof, over all its inequalities. Past them Z3 is quicker."""

    steps: int = 250


class Inequalities:
    """Polynomials known to be at least 0, and what follows for the atoms of `others` too."""

    def __init__(self, facts: Iterable[Size], others: Iterable[Size], effort: Effort) -> None:
        self._effort = effort
        self._facts: list[Size] = []
        self._lower: dict[Atom, int] = {}
        self._steps = 0
        self.divisors_positive = True
        given = list(dict.fromkeys(facts))
        for fact in given:
            self._add(fact)
        self._bound_factors()
        for atom in dict.fromkeys(a for size in (*given, *others) for a in size.atoms()):
            if isinstance(atom, Quotient):
                self._add_quotient(atom)
            elif isinstance(atom, Extremum):
                self._add_extremum(atom)

    def show(self, size: Size, depth: int = DEPTH) -> bool:
        """Whether `size >= 0` was shown. `False` means only that it was not."""
        self._steps = _STEPS
        return self._search(size, depth, ())

    def _add(self, fact: Size) -> None:
        offset = fact.terms.get((), 0)
        if atom := (fact - offset).atom:
            self._raise_bound(atom, -offset)
        else:
            self._facts.append(fact)

    def _raise_bound(self, atom: Atom, bound: int) -> None:
        self._lower[atom] = max(bound, self._lower.get(atom, bound))

    def _natural(self, monomial: Monomial) -> bool:
        return all(self._lower.get(atom, -1) >= 0 for atom in monomial)

    def _bound_factors(self) -> None:
        for fact in self._facts:
            if fact.terms.get((), 0) < 0 and len(fact.terms) == 2:
                monomial, factor = fact.ordered()[0]
                unsigned = [atom for atom in monomial if not self._natural((atom,))]
                for atom in (unsigned or monomial) if factor > 0 and len(unsigned) <= 1 else ():
                    self._raise_bound(atom, 1)

    def _add_quotient(self, atom: Quotient) -> None:
        numerator, divisor, quotient = atom.numerator, atom.divisor, Size.of(atom)
        if not self.show(divisor - 1):
            self.divisors_positive = False
            return
        for bound in (1, 0, -1):
            if self._lower.get(atom, -2) >= bound or self.show(numerator - divisor * bound, 1):
                self._raise_bound(atom, bound)
                break
        self._add(numerator - divisor * quotient)
        self._add(divisor * quotient + divisor - 1 - numerator)

    def _add_extremum(self, atom: Extremum) -> None:
        for bound in (1, 0):
            shown = [self.show(side - bound, 1) for side in (atom.left, atom.right)]
            if any(shown) if atom.largest else all(shown):
                self._raise_bound(atom, bound)
                break
        for side in (atom.left, atom.right):
            self._add(Size.of(atom) - side if atom.largest else side - Size.of(atom))

    def _evident(self, size: Size) -> bool:
        lower = self._lower
        if not all(atom in lower for monomial in size.terms for atom in monomial):
            return False
        shifted: dict[Monomial, int] = {}
        for monomial, factor in size.terms.items():
            if len(monomial) > 10:
                return False
            expansion: list[tuple[Monomial, int]] = [((), factor)]
            for atom in monomial:
                kept = [(m, c * lower[atom]) for m, c in expansion if lower[atom]]
                expansion = [((*m, atom), c) for m, c in expansion] + kept
            for part, coefficient in expansion:
                shifted[part] = shifted.get(part, 0) + coefficient
        return all(coefficient >= 0 for coefficient in shifted.values())

    def _search(self, size: Size, depth: int, used: tuple[tuple[int, Monomial], ...]) -> bool:
        if self._evident(size):
            return True
        if not depth or min(self._steps, self._effort.steps) <= 0:
            return False
        for use, reduced in self._reductions(size, used):
            self._steps -= 1
            self._effort.steps -= 1
            if self._steps < 0:
                return False
            if self._search(reduced, depth - 1, (*used, use)):
                return True
        return False

    def _reductions(
        self, size: Size, used: tuple[tuple[int, Monomial], ...]
    ) -> Iterator[tuple[tuple[int, Monomial], Size]]:
        """Each way to cancel the worst term of `size` against a fact."""
        terms = [(m, c) for m, c in size.ordered() if m]
        awkward = [(m, c) for m, c in terms if c < 0 or not self._natural(m)]
        worst = sorted(awkward, key=lambda term: -sum(Size.of(a).weight for a in term[0]))[:2]
        for monomial, factor in worst or terms:
            for i, fact in enumerate(self._facts):
                for own, scale in fact.terms.items():
                    rest = divide_monomial(monomial, own) if own and scale * factor > 0 else None
                    if rest is not None and self._natural(rest) and (i, rest) not in used:
                        common = math.gcd(scale, factor)
                        a, m = abs(scale) // common, Size({rest: abs(factor) // common})
                        yield (i, rest), size * a + (a - 1) - m * fact
