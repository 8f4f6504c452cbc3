"""A term's types at given sizes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Literal, assert_never

from weaves.semantics.errors import IllFormed
from weaves.semantics.tables import Extents
from weaves.spec import nodes
from weaves.spec.arrays import Arrays, Datatype, Shape
from weaves.spec.conditions import holds
from weaves.spec.nodes import Node
from weaves.spec.sizes import Var


class Sizing:
    """A value for each free size."""

    def __init__(self, values: Mapping[Var, int]) -> None:
        self.values = values
        self._extents: dict[int, tuple[Shape, Extents]] = {}

    def extents(self, shape: Shape) -> Extents:
        """[T-SIZE] [T-AXIS]"""
        if id(shape) not in self._extents:
            extents = tuple(axis.size.evaluate(self.values) for axis in shape)
            for axis, extent in zip(shape, extents):
                if extent < 0:
                    raise IllFormed("W-SIZE", f"the axis `{axis.render()}` has size {extent}")
            self._extents[id(shape)] = shape, extents  # holding `shape` keeps its id from reuse
        return self._extents[id(shape)][1]

    def bounds(self, datatype: Datatype) -> tuple[float, float]:
        """[T-ARRAY] The least and greatest integer, or an infinity where there is none."""
        low = datatype.low.evaluate(self.values) if datatype.low else -math.inf
        return low, datatype.high.evaluate(self.values) if datatype.high else math.inf

    def branch(self, cases: nodes.Cases) -> Node:
        """[T-CASES]"""
        return cases.then if holds(cases.condition, self.values) else cases.otherwise

    def wires(self, node: Node, side: Literal["dom", "cod"]) -> Arrays:
        """The domain or codomain of `node`, in the branches that these sizes take."""
        match node:
            case nodes.Compose(parts):
                return self.wires(parts[0 if side == "dom" else -1], side)
            case nodes.Product(parts):
                return tuple(array for part in parts for array in self.wires(part, side))
            case nodes.Lift(axes, body):
                return tuple(array.with_axes(axes) for array in self.wires(body, side))
            case nodes.Block(_, body):
                return self.wires(body, side)
            case nodes.Declare(body, cod):
                return cod if side == "cod" else self.wires(body, side)
            case nodes.Scan(axis, body, carried, _, depth):
                stacked = (a.with_axes((axis,), depth) for a in self.wires(body, side)[carried:])
                return (*self.wires(body, "dom")[:carried], *stacked)
            case nodes.Cases():
                return self.wires(self.branch(node), side)
            case nodes.Broadcast() | nodes.Rearrange() | nodes.Weight():
                return node.dom if side == "dom" else node.cod
            case nodes.Require() | nodes.Assume():
                return ()
            case _:
                assert_never(node)
