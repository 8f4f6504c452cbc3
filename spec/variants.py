"""What a term's case splits make of it: the types of its outputs, and its paths [T-CASES]."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from weaves.spec.arrays import Array, Shape
from weaves.spec.conditions import TRUE, Condition, all_of, negation
from weaves.spec.nodes import Block, Cases, Compose, Lift, Node, Product, Scan, children

Variants: TypeAlias = tuple[tuple[Condition, Array], ...]
"""A wire's type under each of some conditions on sizes, of which exactly one holds."""


def either(condition: Condition, then: Variants, otherwise: Variants) -> Variants:
    if then == otherwise:
        return then
    branches = (condition, then), (negation(condition), otherwise)
    return tuple((all_of(taken, when), x) for taken, branch in branches for when, x in branch)


def with_axes(variants: Variants, axes: Shape, at: int = 0) -> Variants:
    return tuple((when, array.with_axes(axes, at)) for when, array in variants)


def output_variants(node: Node) -> tuple[Variants, ...]:
    match node:
        case Cases(condition, then, otherwise):
            pairs = zip(output_variants(then), output_variants(otherwise))
            return tuple(either(condition, *pair) for pair in pairs)
        case Compose(parts):
            return output_variants(parts[-1])
        case Product(parts):
            return tuple(wire for part in parts for wire in output_variants(part))
        case Block(_, body):
            return output_variants(body)
        case Lift(axes, body):
            return tuple(with_axes(wire, axes) for wire in output_variants(body))
        case Scan(axis, body, carried, _, depth):
            stacked = (with_axes(wire, (axis,), depth) for wire in output_variants(body)[carried:])
            return (*(((TRUE, array),) for array in node.cod[:carried]), *stacked)
        case _:
            return tuple(((TRUE, array),) for array in node.cod)


def nodes_with_paths(root: Node) -> Iterator[tuple[Node, Condition]]:
    """Each node, left to right, with the condition under which it is reached."""
    seen: set[tuple[int, Condition]] = set()
    stack = [(root, TRUE)]
    while stack:
        node, path = stack.pop()
        if (key := (id(node), path)) not in seen:
            seen.add(key)
            yield node, path
            if isinstance(node, Cases):
                stack.append((node.otherwise, all_of(path, negation(node.condition))))
                stack.append((node.then, all_of(path, node.condition)))
            else:
                stack += [(child, path) for child in reversed(children(node))]
