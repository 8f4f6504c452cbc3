"""Making ranks match: lifting the side with fewer axes, and standing axes in for `...`."""

from __future__ import annotations

import itertools
from dataclasses import replace

from weaves.spec import roots
from weaves.spec.arrays import UNIT, Array, Arrays, Axis, Shape
from weaves.spec.nodes import (
    Lift,
    Node,
    Product,
    Rearrange,
    identity,
    in_sequence,
    side_by_side,
)
from weaves.spec.shorthand.unifier import Unifier
from weaves.spec.sizes import Var
from weaves.spec.strides import Affine, Merge, row_major


def lifted(axes: Shape, node: Node) -> Node:
    if isinstance(node, Lift):
        axes, node = axes + node.axes, node.body
    return Lift(axes, node) if axes else node


def taking(node: Node, given: Arrays, unifier: Unifier) -> Node:
    """`node` lifted over the leading axes that `given` has beyond its inputs'."""
    if len(given) != len(node.dom):
        return node
    if isinstance(node, Product):
        rest = iter(given)
        parts = (taking(p, tuple(itertools.islice(rest, len(p.dom))), unifier) for p in node.parts)
        return replace(node, parts=tuple(parts))
    extra = [_surplus(a.shape, b.shape) for a, b in zip(given, node.dom)]
    if isinstance(node, Rearrange) and not any(_group_at(x) for x in node.dom):
        return replace(node, dom=tuple(x.with_axes(axes) for x, axes in zip(node.dom, extra)))
    if _needs_grouping(node, given, extra):
        return _grouping(node, given, unifier)
    axes = max(extra, key=len, default=())
    if all(len(own) == len(axes) for own in extra):
        return lifted(axes, node)
    spread = (
        roots.repetition(axes[: len(axes) - len(own)], x.with_axes(axes[len(axes) - len(own) :]))
        if len(own) < len(axes)
        else identity((x.with_axes(axes),))
        for x, own in zip(node.dom, extra)
    )
    return in_sequence(side_by_side(*spread), lifted(axes, node))


def giving(node: Node, wanted: Arrays) -> Node:
    """`node` lifted over the leading axes that `wanted` has beyond its outputs'."""
    extra = [_surplus(_ungrouped(a), b.shape) for a, b in zip(wanted, node.cod)]
    if not any(extra):
        return node
    if isinstance(node, Product):
        rest = iter(wanted)
        parts = (giving(p, tuple(itertools.islice(rest, len(p.cod)))) for p in node.parts)
        return replace(node, parts=tuple(parts))
    return lifted(max(extra, key=len), node)


def _surplus(longer: Shape, shorter: Shape) -> Shape:
    return longer[: max(0, len(longer) - len(shorter))]


def _ungrouped(array: Array) -> Shape:
    return tuple(axis for axis in array.shape if not axis.is_ellipsis)


def _group_at(array: Array) -> tuple[int, Var] | None:
    places = ((i, axis.name) for i, axis in enumerate(array.shape) if axis.is_ellipsis)
    return next(((i, name) for i, name in places if name), None)


def _needs_grouping(node: Node, given: Arrays, extra: list[Shape]) -> bool:
    """Whether some `...` meets other than one axis, in a way that a lift cannot serve."""
    grouped = [(a, b) for a, b in zip(given, node.dom) if _group_at(b)]
    if all(len(a.shape) == len(b.shape) for a, b in grouped):
        return False
    leading = all(x.shape and x.shape[0].is_ellipsis for x in node.dom + node.cod)
    return not (leading and all(extra) and len(set(map(len, extra))) == 1)


def _grouping(node: Node, given: Arrays, unifier: Unifier) -> Node:
    """`node` between a merge of the axes that each `...` stands for and their split."""
    groups: dict[Var, Shape] = {}
    before: list[Node] = []
    for actual, array in zip(given, node.dom):
        place, count = _group_at(array), len(actual.shape) - len(array.shape) + 1
        if not place or count < 0:
            before.append(identity((array,)))
            continue
        axes = groups.setdefault(place[1], actual.shape[place[0] : place[0] + count])
        split = _split(array, place[0], axes)
        unifier.unify(split.cod[place[0]], array.shape[place[0]])
        before.append(roots.reindexing(Array(array.datatype, split.dom), (Merge(split),)))
    after = (
        roots.reindexing(array, (_split(array, place[0], groups[place[1]]),))
        if (place := _group_at(array)) and place[1] in groups
        else identity((array,))
        for array in node.cod
    )
    return in_sequence(side_by_side(*before), node, side_by_side(*after))


def _split(array: Array, at: int, axes: Shape) -> Affine:
    whole = Axis.merged(axes) if axes else UNIT
    head, tail = array.shape[:at], array.shape[at + 1 :]
    counts = (*[1] * len(head), len(axes), *[1] * len(tail))
    return row_major(head + axes + tail, (*head, whole, *tail), counts)
