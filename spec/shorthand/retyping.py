"""Letting datatypes flow: a term without a signature takes the datatypes that it is fed."""

from __future__ import annotations

import itertools
from dataclasses import replace

from weaves.spec.arrays import INT, Array, Arrays, Datatype
from weaves.spec.datatypes import join
from weaves.spec.nodes import (
    Block,
    Broadcast,
    Cases,
    Compose,
    Lift,
    Node,
    Product,
    Rearrange,
    Scan,
)
from weaves.spec.operators import Identity

Datatypes = tuple[Datatype, ...]


def datatypes_of(arrays: Arrays) -> Datatypes:
    return tuple(array.datatype for array in arrays)


def retyped(node: Node, types: Datatypes) -> Node:
    """`node` for inputs of these datatypes, as far as the first signature inside it."""
    if types == datatypes_of(node.dom) or len(types) != len(node.dom):
        return node
    match node:
        case Broadcast():
            inputs = (replace(operand, datatype=t) for operand, t in zip(node.inputs, types))
            return replace(node, inputs=tuple(inputs))
        case Rearrange():
            return replace(node, dom=tuple(Array(t, x.shape) for x, t in zip(node.dom, types)))
        case Compose():
            parts = []
            for part in node.parts:
                parts.append(retyped(part, types))
                types = datatypes_of(parts[-1].cod)
            return replace(node, parts=tuple(parts))
        case Product():
            rest = iter(types)
            shares = (retyped(p, tuple(itertools.islice(rest, len(p.dom)))) for p in node.parts)
            return replace(node, parts=tuple(shares))
        case Lift() | Block():
            return replace(node, body=retyped(node.body, types))
        case Scan():
            return replace(node, body=carrying(retyped(node.body, types), node.carried))
        case Cases():
            then, otherwise = retyped(node.then, types), retyped(node.otherwise, types)
            return replace(node, then=then, otherwise=otherwise)
        case _:
            return node


def carrying(body: Node, carried: int) -> Node:
    """`body` with its carried inputs widened to hold what it gives back."""
    for _ in range(carried):
        types = list(datatypes_of(body.dom))
        for i, (before, after) in enumerate(zip(types[:carried], datatypes_of(body.cod))):
            if before != after and before.kind == after.kind:
                types[i] = INT if before.kind == "int" else join(before, after)
        body = retyped(body, tuple(types))
    return body


def moved_from(node: Node, output: int) -> int | None:
    """The input whose elements `output` holds unchanged, if there is one."""
    match node:
        case Broadcast():
            return 0 if isinstance(node.operator, Identity) else None
        case Rearrange():
            return node.picks[output]
        case Compose():
            wire: int | None = output
            for part in reversed(node.parts):
                wire = None if wire is None or wire >= len(part.cod) else moved_from(part, wire)
            return wire
        case Product():
            before = 0
            for part in node.parts:
                if output < len(part.cod):
                    wire = moved_from(part, output)
                    return None if wire is None else before + wire
                output, before = output - len(part.cod), before + len(part.dom)
        case Lift() | Block():
            return moved_from(node.body, output)
    return None


def feeding(node: Node, wanted: Arrays) -> Node:
    """`node`, its real inputs retyped where they only pass through to wires of another kind."""
    types = list(datatypes_of(node.dom))
    for output, (given, array) in enumerate(zip(node.cod, wanted)):
        if given.datatype.kind == "real" != array.datatype.kind:
            if (wire := moved_from(node, output)) is not None:
                types[wire] = array.datatype
    return retyped(node, tuple(types))
