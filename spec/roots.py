"""Roots of the common forms, built for arrays whose axes are known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction

from weaves.spec import operators as op
from weaves.spec.arrays import Array, Axis, Number, Shape
from weaves.spec.nodes import Broadcast, Operand, Weave
from weaves.spec.origins import here
from weaves.spec.sizes import ONE, Size
from weaves.spec.strides import IndexMap, Route


def routed(degree: Shape, tiled: Shape, picks: Sequence[int | None]) -> IndexMap:
    """The index map that pairs each `tiled` axis with an axis of `degree`."""
    unchanged = degree == tiled and tuple(picks) == tuple(range(len(degree)))
    return () if unchanged else (Route(degree, tiled, tuple(picks)),)


def reindexing(source: Array, index_map: IndexMap) -> Broadcast:
    """`[a; η]`: `source` read through `index_map`."""
    shape = index_map[0].dom if index_map else source.shape
    operand = Operand(source.datatype, Weave(source.shape), index_map)
    return Broadcast(op.Identity(), shape, (operand,), (Weave(shape),), origin=here())


def repetition(axes: Shape, source: Array) -> Broadcast:
    """`source` repeated over new leading `axes`."""
    shape = axes + source.shape
    return reindexing(source, routed(shape, source.shape, range(len(axes), len(shape))))


def permutation(source: Array, order: Sequence[int]) -> Broadcast:
    """`source` with its axis `order[i]` at position `i`."""
    shape = tuple(source.shape[i] for i in order)
    picks = [order.index(i) for i in range(len(order))]
    return reindexing(source, routed(shape, source.shape, picks))


def source(operator: op.Operator, degree: Shape = ()) -> Broadcast:
    """An operator with no inputs, at each coordinate of `degree`."""
    return Broadcast(operator, degree, (), (Weave(degree),), origin=here())


def constant(value: bool | Size | Number, shape: Shape = ()) -> Broadcast:
    return source(op.Constant(value), shape)


def coordinate(axis: Axis) -> Broadcast:
    return Broadcast(op.Coordinate(), (), (), (Weave((axis,), (0,)),), origin=here())


def exact(value: float | Fraction) -> Number:
    """A Python number as an extended real. A float is read as it prints: 0.1 is 1/10."""
    if isinstance(value, float):
        return Fraction(repr(float(value))) if value - value == 0 else value
    return Fraction(value)


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcast: at each place, the axis of the longest shape that has more than a 1."""
    by_rank = sorted(shapes, key=len, reverse=True)
    places = ([s[i] for s in by_rank if len(s) >= -i] for i in range(-len(by_rank[0]), 0))
    return tuple(next((axis for axis in axes if axis.size != ONE), axes[0]) for axes in places)


def pointwise(operator: op.Operator, *arrays: Array, degree: Shape | None = None) -> Broadcast:
    """An operator on single elements, its inputs lined up from the right as in NumPy."""
    shape = common_shape([array.shape for array in arrays]) if degree is None else degree
    inputs = tuple(
        Operand(
            array.datatype,
            Weave(array.shape),
            routed(shape, array.shape, range(len(shape) - len(array.shape), len(shape))),
        )
        for array in arrays
    )
    return Broadcast(operator, shape, inputs, (Weave(shape),), origin=here())


def function(name: str) -> Callable[..., Broadcast]:
    """`pointwise` for the elementwise function `name`."""
    return lambda *arrays: pointwise(op.Elementwise(name), *arrays)


def along(operator: op.Operator, array: Array, targets: tuple[int, ...]) -> Broadcast:
    """An operator that keeps its `targets` (softmax, a norm) or folds them away."""
    weave = Weave(array.shape, targets)
    kept = isinstance(operator, op.Softmax | op.Normalize)
    output = weave if kept else Weave(weave.tiled_shape)
    operand = Operand(array.datatype, weave)
    return Broadcast(operator, weave.tiled_shape, (operand,), (output,), origin=here())


def contraction(
    arrays: Sequence[Array], labels: Sequence[Sequence[object]], kept: Sequence[object], out: Shape
) -> Broadcast:
    """Einstein summation: `labels` index each array, and the labels `kept` index `out`."""
    summed = list(dict.fromkeys(x for row in labels for x in row if x not in kept))
    inputs = []
    for array, row in zip(arrays, labels):
        weave = Weave(array.shape, tuple(i for i, label in enumerate(row) if label in summed))
        picks = [kept.index(row[i]) for i in weave.tiles]
        inputs.append(Operand(array.datatype, weave, routed(out, weave.tiled_shape, picks)))
    operator = op.Contract(tuple(tuple(summed.index(x) for x in r if x in summed) for r in labels))
    return Broadcast(operator, out, tuple(inputs), (Weave(out),), origin=here())


def lookup(table: Array, index: Array, at: int = 0) -> Broadcast:
    """`table` with its axis `at` replaced by the axes of `index`, which holds positions on it."""
    end = at + len(index.shape)
    shape = table.shape[:at] + index.shape + table.shape[at + 1 :]
    weave = Weave(table.shape, (at,))
    others = [*range(at), *range(end, len(shape))]
    inputs = (
        Operand(table.datatype, weave, routed(shape, weave.tiled_shape, others)),
        Operand(index.datatype, Weave(index.shape), routed(shape, index.shape, range(at, end))),
    )
    return Broadcast(op.Gather(), shape, inputs, (Weave(shape),), origin=here())


def matrix_product(left: Array, right: Array) -> Broadcast:
    """NumPy's `matmul`, for arrays of at least one axis."""
    a, b = left.shape, right.shape
    batch = common_shape([a[:-2], b[:-2]])
    rows, columns = ["row"] * (len(a) > 1), ["column"] * (len(b) > 1)
    labels: list[list[object]] = [
        [*range(-len(a[:-2]), 0), *rows, "inner"],
        [*range(-len(b[:-2]), 0), "inner", *columns],
    ]
    shape = batch + a[-2:-1] + (b[-1:] if columns else ())
    return contraction((left, right), labels, [*range(-len(batch), 0), *rows, *columns], shape)
