"""Conditions as SMT-LIB. No name of the user's is written, except in a comment."""

from __future__ import annotations

from collections.abc import Iterable

from weaves.spec.conditions import AllOf, Comparison, Condition
from weaves.spec.sizes import Atom, Extremum, Quotient, Size, Var


def numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _applied(function: str, arguments: list[str], empty: str) -> str:
    if len(arguments) <= 1:
        return arguments[0] if arguments else empty
    return f"({function} {' '.join(arguments)})"


class Script:
    """Declarations and assertions in QF_NIA, with a constant for each atom."""

    def __init__(self, conditions: Iterable[Condition] = ()) -> None:
        self.symbols: dict[Atom, str] = {}
        self.lines: list[str] = []
        for condition in conditions:
            self.require(condition)

    def require(self, condition: Condition) -> None:
        self.lines.append(f"(assert {self.condition(condition)})")

    def comment(self, text: str) -> None:
        self.lines.append("; " + "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in text))

    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, Comparison):
            relation = {">=": ">=", "==": "=", "!=": "distinct"}[condition.relation]
            return f"({relation} {self.size(condition.size)} 0)"
        parts = [self.condition(part) for part in condition.parts]
        if isinstance(condition, AllOf):
            return _applied("and", parts, "true")
        return _applied("or", parts, "false")

    def size(self, size: Size) -> str:
        terms = [
            _applied("*", [numeral(factor)] * (factor != 1) + [*map(self.atom, monomial)], "1")
            for monomial, factor in size.ordered()
        ]
        return _applied("+", terms, "0")

    def atom(self, atom: Atom) -> str:
        if atom not in self.symbols:
            symbol = self.symbols[atom] = (
                f"{'x' if isinstance(atom, Var) else 't'}{len(self.symbols)}"
            )
            self.lines.append(f"(declare-const {symbol} Int)")
            if isinstance(atom, Quotient):
                self._define_quotient(symbol, atom)
            elif isinstance(atom, Extremum):
                a, b = self.size(atom.left), self.size(atom.right)
                picks_left = f"({'>=' if atom.largest else '<='} {a} {b})"
                self.lines.append(f"(assert (= {symbol} (ite {picks_left} {a} {b})))")
        return self.symbols[atom]

    def _define_quotient(self, symbol: str, atom: Quotient) -> None:
        """Python's floor division, which SMT-LIB's `div` is not when the divisor is negative.

        Every divisor has its case: bounds on a remainder alone would rule out a divisor of 0.
        """
        n, d = self.size(atom.numerator), self.size(atom.divisor)
        rest = f"(- {n} (* {d} {symbol}))"
        definition = f"(and (<= 0 {rest}) (< {rest} {d}))"
        if (atom.divisor.constant or 0) <= 0:
            negative = f"(and (>= 0 {rest}) (> {rest} {d}))"
            definition = f"(ite (> {d} 0) {definition} (ite (< {d} 0) {negative} (= {symbol} 0)))"
        self.lines.append(f"(assert {definition})")
