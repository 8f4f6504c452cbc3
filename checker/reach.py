"""Whether an integer wire really takes the values at the bounds of its datatype.

Interval arithmetic is safe but coarse: `i - i` has wide bounds. A bound that breaks a rule is a
counterexample only if it is reached. Nothing here can make a term `verified`.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from weaves.checker.stride_rules import is_row_major
from weaves.spec import operators as op
from weaves.spec.nodes import Broadcast, Operand
from weaves.spec.strides import Affine, Route

_MONOTONE = ("neg", "relu", "add", "sub", "mul", "minimum", "maximum")


class Reach(IntEnum):
    LOOSE = 0
    """Perhaps no element is at a bound."""
    SOME = 1
    """Some element is at each bound, as in the coordinates of an axis."""
    ANY = 2
    """Any element can take any value, as in an input."""


def through(operand: Operand, reach: Reach) -> Reach:
    """The reach of what an operator sees of an input."""
    for step in operand.index_map:
        if isinstance(step, Affine) and step.guard:
            return Reach.LOOSE
        skips = (isinstance(step, Affine) and not is_row_major(step)) or (
            isinstance(step, Route) and len(set(step.picks)) < len(step.picks)
        )
        if skips and reach < Reach.ANY:
            return Reach.LOOSE
    return reach


def of_results(root: Broadcast, seen: Sequence[Reach]) -> tuple[Reach, ...]:
    types = [operand.seen.datatype for operand in root.inputs]
    moving = [r for r, t in zip(seen, types) if not (t.low and t.low == t.high)]
    match root.operator:
        case op.Constant() | op.Coordinate():
            return (Reach.SOME,)
        case op.TopK():
            return (Reach.LOOSE, Reach.ANY)
        case op.Categorical():
            return (Reach.ANY,)
        case op.Identity() | op.Concatenate():
            return (min(seen),)
        case op.Cast():
            return (seen[0] if types[0].kind != "real" else Reach.LOOSE,)
        case op.Gather():
            return (Reach.ANY if seen[0] == Reach.ANY else Reach.LOOSE,)
        case op.Elementwise(function) if function in _MONOTONE and len(moving) <= 1:
            return (min(moving, default=Reach.SOME),)
    return (Reach.LOOSE,)
