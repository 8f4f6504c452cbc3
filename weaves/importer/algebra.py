"""The core's other operators on values: folds, contractions, indexing, and scans.

These demand only what the core does. An operation states PyTorch's own demands first, with `need`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from typing import Any

import torch

from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, declared, made
from weaves.importer.values import Extent, Value, nameless
from weaves.spec import operators as op
from weaves.spec import roots
from weaves.spec.arrays import INT, Array, Axis, Datatype, Shape
from weaves.spec.conditions import at_least
from weaves.spec.hypergraph import GraphBuilder, from_hypergraph
from weaves.spec.nodes import Broadcast, Node, Operand, Scan, Weave
from weaves.spec.shorthand.folds import folding
from weaves.spec.sizes import Size, total

UNREAD = "unread:"
"""The prefix, among a value's sources, of an integer buffer whose values are not there to read."""


def _folding(array: Array, fold: str, targets: tuple[int, ...]) -> Node:
    return folding(fold, array, targets)


def _along(array: Array, operator: op.Operator, targets: tuple[int, ...]) -> Node:
    return roots.along(operator, array, targets)


def folded(fold: str, x: Value, places: Sequence[int], dtype: torch.dtype | None = None) -> Value:
    """`sum`, `mean`, `prod`, `max`, `min`, `any` or `all` over the axes at `places`, which go."""
    (wire,) = current().emit(_folding, (x.wire,), fold, tuple(sorted(places)))
    return made(wire, (d for i, d in enumerate(x.dims) if i not in places), dtype or x.dtype, (x,))


def softmax(x: Value, places: Sequence[int], log: bool = False) -> Value:
    return made(
        current().emit(_along, (x.wire,), op.Softmax(log), tuple(places))[0], x.dims, x.dtype, (x,)
    )


def normalized(x: Value, places: Sequence[int], centre: bool, epsilon: float) -> Value:
    operator = op.Normalize(centre, Fraction(repr(float(epsilon))))
    return made(
        current().emit(_along, (x.wire,), operator, tuple(places))[0], x.dims, x.dtype, (x,)
    )


def categorical(x: Value, at: int) -> Value:
    (wire,) = current().emit(_along, (x.wire,), op.Categorical(), (at,))
    return Value(wire, x.dims[:at] + x.dims[at + 1 :], torch.int64, (x,))


def _contraction(*arguments: Any) -> Node:
    *arrays, labels, kept, shape = arguments
    return roots.contraction(arrays, labels, kept, shape)


def contracted(
    operands: Sequence[Value],
    labels: Sequence[Sequence[Hashable]],
    kept: Sequence[Hashable],
    dims: Sequence[Axis],
    dtype: torch.dtype | None = None,
) -> Value:
    """Einstein summation into `dims`, labelled `kept`. Only kept axes stretch."""
    wires, rows = tuple(x.wire for x in operands), tuple(map(tuple, labels))
    (wire,) = current().emit(_contraction, wires, rows, tuple(kept), nameless(dims))
    return made(wire, dims, dtype or operands[0].dtype, operands)


def _woven(*arguments: Any) -> Node:
    """An operator whose inputs' tiled axes stretch to those of its outputs, which are alike."""
    *arrays, operator, targets, result, count = arguments
    degree = result.tiled_shape
    weaves = (Weave(array.shape, own) for array, own in zip(arrays, targets))
    inputs = tuple(
        Operand(array.datatype, w, roots.routed(degree, w.tiled_shape, range(len(degree))))
        for array, w in zip(arrays, weaves)
    )
    return Broadcast(operator, degree, inputs, (result,) * count)


def concatenated(parts: Sequence[Value], at: int, dims: Sequence[Axis] | None = None) -> Value:
    """`parts`, of one dtype, joined along `at`. The other axes are `dims`, or the first's."""
    others = tuple(dims or parts[0].dims)
    shape = (*others[:at], Axis(total(x.sizes[at] for x in parts)), *others[at + 1 :])
    options = op.Concatenate(), ((at,),) * len(parts), Weave(nameless(shape), (at,)), 1
    return made(
        current().emit(_woven, tuple(x.wire for x in parts), *options)[0],
        shape,
        parts[0].dtype,
        parts,
    )


def largest(x: Value, at: int, count: Axis | Extent) -> tuple[Value, Value]:
    """The top `count` along `at`, and their positions."""
    dims = (
        *x.dims[:at],
        count if isinstance(count, Axis) else Axis(Size.of(count)),
        *x.dims[at + 1 :],
    )
    values, places = current().emit(
        _woven, (x.wire,), op.TopK(), ((at,),), Weave(nameless(dims), (at,)), 2
    )
    return Value(values, dims, x.dtype, (x,)), Value(places, dims, torch.int64, (x,))


def as_position(index: Value, size: Size, negative: bool = False) -> Value:
    """`index` as positions on an axis of `size`; `negative` ones may count from its end."""
    path = current()
    if unread := sorted(name for name in index.sources if name.startswith(UNREAD)):
        if len(unread) == len(index.sources):
            names = ", ".join(f"`{name.removeprefix(UNREAD)}`" for name in unread)
            path.shared.granted[f"the values of {names}, on the meta device, are valid indices"] = (
                None
            )
            return apply("maximum", apply("minimum", index, size - 1), 0)
    low = index.datatype.low
    if not negative or (low and path.knows(at_least(low, 0))):
        return index
    inside = Value(
        declared(index.wire, Datatype("int", -size, size - 1)), index.dims, torch.int64, (index,)
    )
    return inside % size


def taken(table: Value, index: Value, at: int = 0) -> Value:
    """`table` with axis `at` replaced by the axes of `index`. See `as_position`."""
    (wire,) = current().emit(roots.lookup, (table.wire, index.wire), at)
    return Value(
        wire, table.dims[:at] + index.dims + table.dims[at + 1 :], table.dtype, (table, index)
    )


def _gathering(table: Array, index: Array, at: int) -> Node:
    weave = Weave(table.shape, (at,))
    route = roots.routed(index.shape, weave.tiled_shape, weave.tiles)
    inputs = Operand(table.datatype, weave, route), Operand(index.datatype, Weave(index.shape))
    return Broadcast(op.Gather(), index.shape, inputs, (Weave(index.shape),))


def gathered(table: Value, index: Value, at: int) -> Value:
    """`torch.gather`, where the other axes of `table` equal those of `index` or have size 1."""
    (wire,) = current().emit(_gathering, (table.wire, index.wire), at)
    return Value(wire, index.dims, table.dtype, (table, index))


def scattered(values: Value, index: Value, at: int, axis: Axis) -> Value:
    """The sums of `values` at the positions `index` on a new `axis`, in place of their axis `at`.

    `index` has the rank of `values`, the same axis `at`, and other axes that stretch to theirs.
    """
    dims = (*values.dims[:at], axis, *values.dims[at + 1 :])
    options = op.ScatterAdd(), ((at,), (at,)), Weave(nameless(dims), (at,)), 1
    return made(
        current().emit(_woven, (values.wire, index.wire), *options)[0],
        dims,
        values.dtype,
        (values, index),
    )


def scanned(
    step: Callable[..., Sequence[Value]],
    axis: Axis,
    carried: Sequence[Value],
    stacked: Sequence[Value],
    shared: Sequence[Value] = (),
) -> list[Value]:
    """Run `step(*carried, *slices of stacked, *shared)` along the first axis of `stacked`.

    It uses no other values, and gives what it carries and then what is stacked along `axis`, as
    this does.
    """
    path, outer = current(), current().graph
    given = [*carried, *shared, *stacked]
    held = len(carried) + len(shared)
    wires = [declared(x.wire, INT if x.datatype.kind == "int" else None) for x in carried]
    wires += [x.wire for x in given[len(carried) :]]
    arrays = [outer.wires[wire] for wire in wires]
    arrays[held:] = [Array(array.datatype, array.shape[1:]) for array in arrays[held:]]
    scopes, concrete = path.scopes, path.concrete
    path.graph, path.scopes, path.concrete = GraphBuilder(), (), {}
    try:
        inputs = path.graph.new_wires(tuple(arrays))
        inner = [
            Value(wire, x.dims[i >= held :], x.dtype, (x,))
            for i, (wire, x) in enumerate(zip(inputs, given))
        ]
        results = step(*inner[: len(carried)], *inner[held:], *inner[len(carried) : held])
        onward = [cast(y, x.dtype).wire for x, y in zip(carried, results)]
        outputs = (
            *onward,
            *inputs[len(carried) : held],
            *(y.wire for y in results[len(carried) :]),
        )
        body = from_hypergraph(path.graph.finish(inputs, outputs))
    finally:
        path.graph, path.scopes, path.concrete = outer, scopes, concrete
    made_wires = outer.add(
        Scan(Axis(axis.size), body, held, origin=path.origin), tuple(wires), scopes
    )
    shapes: list[Shape] = [x.dims for x in carried] + [
        (axis, *y.dims) for y in results[len(carried) :]
    ]
    kept = made_wires[: len(carried)] + made_wires[held:]
    return [
        Value(w, dims, y.dtype, given)
        for w, dims, y in zip(kept, shapes, [*carried, *results[len(carried) :]])
    ]
