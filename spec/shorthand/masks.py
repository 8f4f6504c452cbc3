"""Boolean arrays from conditions on coordinates."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from weaves.spec import roots
from weaves.spec.arrays import UNIT, Shape
from weaves.spec.conditions import AllOf, Comparison, Condition
from weaves.spec.expressions import parse_condition
from weaves.spec.hypergraph import GraphBuilder, Wires, wired
from weaves.spec.shorthand.configuration import SizeLike
from weaves.spec.shorthand.patterns import parse_array, parse_pattern
from weaves.spec.shorthand.reindexing import leaves, merging, refuse_repeats
from weaves.spec.shorthand.term import Term
from weaves.spec.sizes import ZERO, Atom, Quotient, Size, Var, operands_of


def mask(axes: str, condition: str, /, **sizes: SizeLike) -> Term:
    """True where `condition` holds: `mask("q k", "k <= q")`.

    The names of `axes` are coordinates in the condition, and any other name is a size.
    """
    written, parsed = parse_array(axes), parse_condition(condition)
    shape = leaves(written.axes)
    refuse_repeats(parse_pattern(axes), written, shape)

    def build(graph: GraphBuilder, _: Wires) -> Wires:
        wire = _Arithmetic(graph, shape).condition(parsed)
        found = graph.wires[wire]
        picks = range(len(shape) - len(found.shape), len(shape))
        index_map = merging(written.axes) + roots.routed(shape, found.shape, picks)
        return graph.add(roots.reindexing(found, index_map), (wire,)) if index_map else (wire,)

    return Term(wired((), build)).configure(**sizes)


class _Arithmetic:
    """Sizes and conditions as arrays that broadcast over `shape`."""

    def __init__(self, graph: GraphBuilder, shape: Shape) -> None:
        self.graph, self.shape = graph, shape
        self.places = {axis.name: i for i, axis in enumerate(shape) if axis.name}

    def folded(self, function: str, wires: Iterable[int]) -> int:
        return reduce(lambda a, b: self.graph.apply(roots.function(function), a, b), wires)

    def constant(self, value: bool | Size) -> int:
        return self.graph.apply(lambda: roots.constant(value))

    def condition(self, condition: Condition) -> int:
        if isinstance(condition, Comparison):
            size = condition.size
            plus = Size({monomial: c for monomial, c in size.terms.items() if c > 0})
            function = {">=": "ge", "==": "eq", "!=": "ne"}[condition.relation]
            return self.folded(function, (self.size(plus), self.size(plus - size)))
        every = isinstance(condition, AllOf)
        parts = [self.condition(part) for part in condition.parts] or [self.constant(every)]
        return self.folded("and" if every else "or", parts)

    def size(self, size: Size) -> int:
        fixed, addends = ZERO, []
        for monomial, factor in size.ordered():
            moving = [a for a in monomial if Size.of(a).variables & self.places.keys()]
            scale = Size({tuple(atom for atom in monomial if atom not in moving): factor})
            if moving:
                scaled = [] if scale.constant == 1 else [self.constant(scale)]
                addends.append(self.folded("mul", [*map(self.atom, moving), *scaled]))
            else:
                fixed += scale
        offset = [self.constant(fixed)] if fixed != ZERO or not addends else []
        return self.folded("add", addends + offset)

    def atom(self, atom: Atom) -> int:
        if not isinstance(atom, Var):
            function = (
                "floordiv"
                if isinstance(atom, Quotient)
                else ("maximum" if atom.largest else "minimum")
            )
            return self.folded(function, [self.size(size) for size in operands_of(atom)])
        axis = self.shape[self.places[atom]]
        column = (axis, *[UNIT] * (len(self.shape) - 1 - self.places[atom]))
        wire = self.graph.apply(lambda: roots.coordinate(axis))
        index_map = roots.routed(column, (axis,), [0])
        return (
            self.graph.apply(lambda x: roots.reindexing(x, index_map), wire) if index_map else wire
        )
