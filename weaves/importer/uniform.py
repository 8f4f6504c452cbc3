"""Settling a branch on values that come from positions alone, such as `(ids.diff() != 1).any()`.

Both sides of such a branch would otherwise be followed, and both computed. A wire is *uniform* if
all its elements are one integer. That is shown forwards through the operators, and for a comparison
by writing its operands as functions of their coordinates.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

from weaves.spec import operators as op
from weaves.spec.arrays import volume
from weaves.spec.conditions import TRUE, Condition, all_of, at_least, at_most, equal, implies
from weaves.spec.hypergraph import Edge, to_hypergraph
from weaves.spec.nodes import Broadcast, Compose, Node, Operand, Product, Rearrange, Scan
from weaves.spec.sizes import AUXILIARY, ONE, ZERO, Size, Var, total
from weaves.spec.strides import Affine, Route

Pieces: TypeAlias = list[tuple[Condition, Size]]
"""An element's value under each of some conditions, of which one holds."""
_MAX_EDGES = 60
_MAX_PIECES = 8
_EQUALITIES = op.Elementwise("eq"), op.Elementwise("ne")
_ARITHMETIC: dict[str, Callable[[Size, Size], Size]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
}


class _Unsettled(Exception):
    pass


def truth_of(edges: Sequence[Edge], wire: int, proves: Callable[[Condition], bool]) -> bool | None:
    """The value of a boolean wire if it is shown to be uniform, where `proves` knows the sizes."""
    try:
        value = _Analysis(edges[-_MAX_EDGES:], {}, proves).uniform(wire).constant
    except _Unsettled:
        return None
    return None if value is None else bool(value)


class _Analysis:
    def __init__(
        self, edges: Sequence[Edge], known: dict[int, Size], proves: Callable[[Condition], bool]
    ) -> None:
        self._makers = {wire: edge for edge in edges for wire in edge.outputs}
        self._known, self._proves = known, proves

    def _maker(self, wire: int) -> Edge:
        edge = self._makers.get(wire)
        if not edge or any(array.datatype.kind == "real" for array in edge.node.cod):
            raise _Unsettled
        return edge

    def uniform(self, wire: int) -> Size:
        if wire not in self._known:
            edge = self._maker(wire)
            try:
                values = self._through(edge.node, [self.uniform(w) for w in edge.inputs])
            except _Unsettled:
                values = [self._compared(edge)]
            self._known.update(zip(edge.outputs, values))
        return self._known[wire]

    def _through(self, node: Node, values: list[Size]) -> list[Size]:
        if isinstance(node, Rearrange):
            return [values[pick] for pick in node.picks]
        if isinstance(node, Broadcast):
            return [self._result(node, values)]
        if isinstance(node, Scan):
            results = self._through(node.body, values)
            if results[: node.carried] == values[: node.carried]:
                return results
        elif isinstance(node, Compose | Product):
            graph = to_hypergraph(node)
            inner = _Analysis(graph.edges, dict(zip(graph.inputs, values)), self._proves)
            return [inner.uniform(wire) for wire in graph.outputs]
        raise _Unsettled

    def _result(self, root: Broadcast, values: list[Size]) -> Size:
        steps = (step for operand in root.inputs for step in operand.index_map)
        if any(isinstance(step, Affine) and step.guard for step in steps):
            raise _Unsettled
        match root.operator:
            case op.Constant(value) if isinstance(value, bool | Size):
                return Size.of(value)
            case op.Identity() | op.Cast("int"):
                return values[0]
            case op.Cast("bool") if values[0].constant is not None:
                return Size.of(values[0] != ZERO)
            case op.Reduce("sum"):
                return values[0] * volume(root.inputs[0].weave.target_shape)
            case op.Elementwise(name) if name in _ARITHMETIC:
                return _ARITHMETIC[name](*values)
            case op.Elementwise("minimum" | "maximum" as name):
                for a, b in (values, values[::-1]):
                    if self._proves(at_most(a, b)):
                        return a if name == "minimum" else b
            case op.Elementwise("eq" | "ne" as name) if (
                values[0] - values[1]
            ).constant is not None:
                return Size.of((values[0] == values[1]) == (name == "eq"))
            case op.Elementwise("not"):
                return 1 - values[0]
        raise _Unsettled

    def _compared(self, edge: Edge) -> Size:
        """`==` or `!=` of two arrays that are equal at every coordinate."""
        root = edge.node
        if not isinstance(root, Broadcast) or root.operator not in _EQUALITIES:
            raise _Unsettled
        point = [Size.of(Var(f"p {i}", AUXILIARY)) for i in range(len(root.degree))]
        bounds = [
            (at_least(p, 0), at_most(p + 1, axis.size)) for p, axis in zip(point, root.degree)
        ]
        inside = all_of(*itertools.chain(*bounds))
        for when, gap in self._combined(edge, root, point, operator.sub):
            if not self._proves(implies(all_of(inside, when), equal(gap, 0))):
                raise _Unsettled
        return Size.of(root.operator == op.Elementwise("eq"))

    def _combined(
        self, edge: Edge, root: Broadcast, point: list[Size], combine: Callable[[Size, Size], Size]
    ) -> Pieces:
        left, right = (self._at(w, _read(x, point)) for w, x in zip(edge.inputs, root.inputs))
        if len(left) * len(right) > _MAX_PIECES:
            raise _Unsettled
        return [(all_of(p, q), combine(a, b)) for p, a in left for q, b in right]

    def _at(self, wire: int, point: list[Size]) -> Pieces:
        edge = self._maker(wire)
        if not isinstance(root := edge.node, Broadcast):
            raise _Unsettled
        match root.operator:
            case op.Coordinate() if not root.degree:
                return [(TRUE, point[0])]
            case op.Identity():
                return self._at(edge.inputs[0], _read(root.inputs[0], point))
            case op.Elementwise(name) if name in _ARITHMETIC:
                return self._combined(edge, root, point, _ARITHMETIC[name])
            case op.Concatenate() if not any(operand.index_map for operand in root.inputs):
                (at,), pieces, start = root.outputs[0].targets, [], ZERO
                for part, operand in zip(edge.inputs, root.inputs):
                    if operand.weave.targets != (at,):
                        raise _Unsettled
                    end = start + operand.weave.axes[at].size
                    here = all_of(at_least(point[at], start), at_most(point[at] + 1, end))
                    inner = self._at(part, [*point[:at], point[at] - start, *point[at + 1 :]])
                    pieces += [(all_of(here, when), value) for when, value in inner]
                    start = end
                return pieces
        return [(TRUE, self._result(root, []) if not root.inputs else self.uniform(wire))]


def _read(operand: Operand, point: list[Size]) -> list[Size]:
    """The coordinate that an operand without targets reads at `point`."""
    for step in operand.index_map:
        if isinstance(step, Affine) and not step.guard:
            point = [total(s * point[i] for i, s in row.used()) + row.offset for row in step.rows]
        elif isinstance(step, Route):
            pairs = list(zip(step.cod, step.picks))
            if any(a.size != ONE and (i is None or a.size != step.dom[i].size) for a, i in pairs):
                raise _Unsettled
            point = [ZERO if i is None or a.size == ONE else point[i] for a, i in pairs]
        else:
            raise _Unsettled
    return point
