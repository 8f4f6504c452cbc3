"""How much is run for real. Work is counted, never timed, so that verdicts repeat.

The unit of work is one element written.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from weaves.spec import operators as op
from weaves.spec.arrays import Shape
from weaves.spec.conditions import TRUE, Condition, all_of, holds, negation
from weaves.spec.nodes import Broadcast, Cases, Lift, Node, Scan, children
from weaves.spec.sizes import Size, Var

MAX_PARAMETERS = 5_000_000
MAX_WORK = 20_000_000
"""Above either of these, a run is made on meta tensors."""
MAX_RUN = 400_000_000
"""A run that does more than this, whatever was estimated, is stopped."""
COMPARING, REPLAYING, SEARCHING = 30_000_000, 100_000_000, 100_000_000
"""Once a stage has done this much work, it starts no further run."""
PER_RUN, PER_CALL, PER_META_CALL = 10_000, 2_000, 20_000
_PRODUCTS_PER_ELEMENT = 32


def elements(shape: Shape, sizes: Mapping[Var, int]) -> int:
    return _product((axis.size for axis in shape), sizes)


def _product(factors: Iterable[Size], sizes: Mapping[Var, int]) -> int:
    try:
        return math.prod(max(0, factor.evaluate(sizes)) for factor in factors)
    except ZeroDivisionError:  # the code stops before it gets here
        return 0


class Estimate:
    """The work of one run of a term, as a function of its sizes."""

    def __init__(self, root: Node) -> None:
        self._loops: Counter[tuple[Condition, tuple[Size, ...], int]] = Counter()
        for array in root.dom:
            self._count(TRUE, array.shape)
        stack: list[tuple[Node, Condition, Shape]] = [(root, TRUE, ())]
        while stack:
            node, path, around = stack.pop()
            if isinstance(node, Broadcast):
                self._root(node, path, around)
            elif isinstance(node, Cases):
                stack.append((node.then, all_of(path, node.condition), around))
                stack.append((node.otherwise, all_of(path, negation(node.condition)), around))
            else:
                around += node.axes if isinstance(node, Lift) else ()
                around += (node.axis,) if isinstance(node, Scan) else ()
                stack += [(child, path, around) for child in children(node)]

    def _count(self, path: Condition, shape: Shape, share: int = 1) -> None:
        self._loops[path, tuple(axis.size for axis in shape), share] += 1

    def _root(self, root: Broadcast, path: Condition, around: Shape) -> None:
        if isinstance(root.operator, op.Contract):
            summed = {
                label: axis
                for labels, operand in zip(root.operator.labels, root.inputs)
                for label, axis in zip(labels, operand.weave.target_shape)
            }
            self._count(path, (*around, *root.degree, *summed.values()), _PRODUCTS_PER_ELEMENT)
        for weave in root.outputs:
            self._count(path, around + weave.axes)

    def at(self, sizes: Mapping[Var, int]) -> int:
        return sum(
            count * _product(factors, sizes) // share
            for (path, factors, share), count in self._loops.items()
            if is_met(path, sizes)
        )


def is_met(condition: Condition, sizes: Mapping[Var, int]) -> bool:
    try:
        return holds(condition, sizes)
    except ZeroDivisionError:
        return False
