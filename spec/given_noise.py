"""Each stochastic root as a deterministic term of its input and its noise [T-NOISE]."""

from __future__ import annotations

from fractions import Fraction

from weaves.spec import operators as op
from weaves.spec import roots
from weaves.spec.arrays import BOOL, REAL, UNIT, Array
from weaves.spec.hypergraph import GraphBuilder, Wires, wired
from weaves.spec.nodes import Broadcast, Node
from weaves.spec.roots import function
from weaves.spec.sizes import ZERO
from weaves.spec.strides import lifted_step


def at_given_noise(node: Node) -> Node | None:
    """A stochastic root with its noise as a last input; `None` for any other node."""
    if not (isinstance(node, Broadcast) and isinstance(node.operator, op.Stochastic)):
        return None
    operator = node.operator

    def build(graph: GraphBuilder, wires: Wires) -> Wires:
        if isinstance(operator, op.Noise):
            return wires
        seen = _targets_first(graph, node, wires[0])
        if isinstance(operator, op.Dropout):
            return (_dropout(graph, operator.rate, seen, wires[1]),)
        return (_categorical(graph, seen, wires[1]),)

    noise = Array(BOOL if isinstance(operator, op.Dropout) else REAL, node.degree)
    return wired((*node.dom, noise), build)


def _targets_first(graph: GraphBuilder, root: Broadcast, wire: int) -> int:
    """The root's input as its operator sees it: the targets, then the degree."""
    (operand,) = root.inputs
    weave = operand.weave
    wire = graph.apply(lambda x: roots.permutation(x, weave.targets + weave.tiles), wire)
    steps = tuple(lifted_step(weave.target_shape, step) for step in operand.index_map)
    return graph.apply(lambda x: roots.reindexing(x, steps), wire)


def _dropout(graph: GraphBuilder, rate: Fraction, x: int, keep: int) -> int:
    scaled = graph.apply(function("div"), x, graph.apply(lambda: roots.constant(1 - rate)))
    zero = graph.apply(lambda: roots.constant(Fraction(0)))
    if rate == 1:
        scaled = graph.apply(function("mul"), x, zero)
    return graph.apply(function("where"), keep, scaled, zero)


def _categorical(graph: GraphBuilder, weights: int, uniform: int) -> int:
    """Count the partial sums that `u * sum(x)` has reached."""
    axis, *degree = graph.wires[weights].shape
    rest = list(range(len(degree)))
    position = graph.apply(lambda: roots.coordinate(axis))
    column = roots.routed((axis, UNIT), (axis,), [0])
    earlier = graph.apply(
        function("le"), position, graph.apply(lambda x: roots.reindexing(x, column), position)
    )
    labels = (["j", "i"], ["i", *rest])
    partial = graph.apply(
        lambda *xs: roots.contraction(xs, labels, ["j", *rest], (axis, *degree)), earlier, weights
    )

    def summed(x: Array) -> Broadcast:
        return roots.along(op.Reduce("sum"), x, (0,))

    mark = graph.apply(function("mul"), uniform, graph.apply(summed, weights))
    count = graph.apply(summed, graph.apply(function("le"), partial, mark))
    last = graph.apply(lambda: roots.constant(axis.size - 1))
    count = graph.apply(function("minimum"), count, last)
    return graph.apply(function("maximum"), count, graph.apply(lambda: roots.constant(ZERO)))
