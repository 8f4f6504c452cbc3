"""[T-BROADCAST] An operator, run at each coordinate of its degree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Generic, TypeVar

from weaves.semantics import operators
from weaves.semantics.arithmetic import Arithmetic
from weaves.semantics.distribution import Distribution, independent
from weaves.semantics.errors import IllFormed
from weaves.semantics.index_maps import point_map
from weaves.semantics.operators import Application, Slice
from weaves.semantics.sizing import Sizing
from weaves.semantics.tables import Point, Table, Tables, depth_after, points
from weaves.spec.arrays import Datatype
from weaves.spec.nodes import Broadcast, Operand, Weave
from weaves.spec.strides import Affine

E = TypeVar("E")


class Root(Generic[E]):
    """A broadcast operator at given sizes."""

    def __init__(self, node: Broadcast, sizing: Sizing, arithmetic: Arithmetic[E]) -> None:
        self.node, self.sizing = node, sizing
        self.degree = sizing.extents(node.degree)
        joints = [(node.degree, weave.tiled_shape) for weave in node.outputs]
        joints += [joint for operand in node.inputs for joint in node.joints(operand)]
        for reached, expected in ((sizing.extents(a), sizing.extents(b)) for a, b in joints):
            if reached != expected:
                raise IllFormed("W-DEGREE", f"shape {list(reached)} meets {list(expected)}")
        self.use = Application(
            node.operator,
            arithmetic.within(node),
            sizing.values,
            tuple(sizing.extents(operand.weave.target_shape) for operand in node.inputs),
            tuple(sizing.extents(weave.target_shape) for weave in node.outputs),
            node.cod[0].datatype,
        )
        seen = tuple(operand.seen for operand in node.inputs)
        working = operators.working_types(node.operator, seen, self.use.result)
        self._readers = list(map(self._reader, node.inputs, working))

    def at_noise(self, inputs: Tables[E], noise: Table[E] | None) -> Tables[E]:
        """The outputs, of which nothing is worked out yet."""

        def run(p: Point) -> list[Slice[E]]:
            drawn = None if noise is None else noise[p]
            return operators.outputs(self.use, self._slices(inputs, p), drawn)

        shared = cache(run) if any(self.use.made) else run  # for all the elements of its targets
        depth = depth_after(inputs)
        return tuple(self._output(j, shared, depth) for j in range(len(self.node.cod)))

    def outcomes(self, inputs: Tables[E]) -> Distribution[Tables[E]]:
        """The outputs of a stochastic operator, which is independent from one place to the next."""
        (array,) = self.node.cod
        joint = independent(
            operators.outcomes(self.use, self._slices(inputs, p)) for p in points(self.degree)
        )
        place = {p: i for i, p in enumerate(points(self.degree))}

        def arranged(drawn: tuple[E, ...]) -> Tables[E]:
            return (Table(array.datatype, self.degree, lambda p: drawn[place[p]]),)

        return Distribution([(arranged(drawn), chance) for drawn, chance in joint.items()])

    def _slices(self, inputs: Tables[E], p: Point) -> list[Slice[E]]:
        return [read(table, p) for read, table in zip(self._readers, inputs)]

    def _reader(self, operand: Operand, working: Datatype) -> Callable[[Table[E], Point], Slice[E]]:
        """The slice of one input at its index map's image of a coordinate of the degree."""
        arithmetic, own = self.use.arithmetic, operand.datatype
        chain = [(step, point_map(step, self.sizing)) for step in operand.index_map]
        woven = _interleaving(operand.weave)
        converts = (own.kind, own.machine) != (working.kind, working.machine)

        def read(table: Table[E], p: Point) -> Slice[E]:
            for step, image in chain:
                q = image(p)
                if q is None:
                    assert isinstance(step, Affine)
                    fill = arithmetic.cast(arithmetic.number(step.fill), operand.seen.datatype)
                    return lambda _: arithmetic.cast(fill, working)
                p = q
            if converts:
                return lambda t: arithmetic.cast(table[woven(p + t)], working)
            return lambda t: table[woven(p + t)]

        return read

    def _output(self, j: int, run: Callable[[Point], Sequence[Slice[E]]], depth: int) -> Table[E]:
        weave = self.node.outputs[j]
        tiles, targets = weave.tiles, weave.targets

        def element(point: Point) -> E:
            try:
                if not targets:
                    return run(point)[j](())
                return run(tuple([point[i] for i in tiles]))[j](tuple([point[i] for i in targets]))
            except IllFormed as error:
                raise error.at(self.node.origin) from None

        return Table(self.node.cod[j].datatype, self.sizing.extents(weave.axes), element, depth)


def _interleaving(weave: Weave) -> Callable[[Point], Point]:
    """[T-WEAVE] From tiled positions followed by target positions to the array's own order."""
    listed = weave.tiles + weave.targets
    order = [listed.index(axis) for axis in range(len(listed))]
    if order == sorted(order):
        return tuple
    return lambda positions: tuple([positions[i] for i in order])
