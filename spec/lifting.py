"""Pushing batch lifts down to the roots, by the laws of [T-LIFT]."""

from __future__ import annotations

from dataclasses import replace

from weaves.spec.arrays import Arrays, Shape
from weaves.spec.nodes import (
    Broadcast,
    Compose,
    Declare,
    Lift,
    Node,
    Operand,
    Rearrange,
    Scan,
    Weave,
    Weight,
    map_children,
)
from weaves.spec.roots import repetition
from weaves.spec.strides import lifted_step


def without_lifts(node: Node, axes: Shape = ()) -> Node:
    """A term that means `axes >> node` and holds no `Lift`."""
    if isinstance(node, Lift):
        return without_lifts(node.body, axes + node.axes)
    if not axes:
        return map_children(node, without_lifts)

    def arrays(old: Arrays) -> Arrays:
        return tuple(array.with_axes(axes) for array in old)

    def weave(old: Weave) -> Weave:
        return Weave(axes + old.axes, tuple(target + len(axes) for target in old.targets))

    match node:
        case Broadcast():
            inputs = tuple(
                Operand(
                    x.datatype, weave(x.weave), tuple(lifted_step(axes, s) for s in x.index_map)
                )
                for x in node.inputs
            )
            outputs = tuple(map(weave, node.outputs))
            return replace(node, degree=axes + node.degree, inputs=inputs, outputs=outputs)
        case Rearrange():
            return replace(node, dom=arrays(node.dom))
        case Declare():
            return replace(node, body=without_lifts(node.body, axes), cod=arrays(node.cod))
        case Scan():
            return replace(node, body=without_lifts(node.body, axes), depth=node.depth + len(axes))
        case Weight():
            return Compose((node, replace(repetition(axes, node.array), origin=node.origin)))
        case _:
            return map_children(node, lambda child: without_lifts(child, axes))
