"""Moving elements, as pure functions: their results share no memory. See `views` for that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from weaves.importer import algebra
from weaves.importer.path import current
from weaves.importer.pointwise import declared, made
from weaves.importer.values import Extent, Value, dim_of, nameless
from weaves.spec import roots
from weaves.spec.arrays import UNIT, Array, Axis, Number, Shape, volume
from weaves.spec.conditions import all_of, at_least
from weaves.spec.nodes import Node
from weaves.spec.sizes import ONE, ZERO, Size
from weaves.spec.strides import Affine, IndexMap, Merge, Row, row_major

Formula = tuple[Mapping[int, Extent], Extent]
"""Strides by position in the result, and an offset."""


def _routing(array: Array, shape: Shape, picks: tuple[int | None, ...]) -> Node:
    return roots.reindexing(array, roots.routed(shape, array.shape, picks))


def routed(x: Value, dims: Iterable[Axis], picks: Iterable[int | None]) -> Value:
    """A result with `dims`, whose axis `picks[j]` runs along axis `j` of `x` or stretches it."""
    dims, picks = tuple(dims), tuple(picks)
    if picks == tuple(range(len(dims))) and x.array.shape == nameless(dims):
        return x.with_dims(dims)
    (wire,) = current().emit(_routing, (x.wire,), nameless(dims), picks)
    return Value(wire, dims, x.dtype, (x,))


def permuted(x: Value, order: Sequence[int]) -> Value:
    return routed(x, (x.dims[i] for i in order), (order.index(i) for i in range(x.rank)))


def moved(x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(target, order.pop(source))
    return permuted(x, order)


def stretched(x: Value, dims: Sequence[Axis]) -> Value:
    """`x` broadcast to `dims`. The caller has made sure that it fits."""
    return routed(x, dims, range(len(dims) - x.rank, len(dims)))


def with_unit(x: Value, at: int) -> Value:
    return routed(x, (*x.dims[:at], UNIT, *x.dims[at:]), (i + (i >= at) for i in range(x.rank)))


def without_units(x: Value, places: Sequence[int]) -> Value:
    """`x` without the axes at `places`, whose size is 1 on this path."""
    kept = [i for i in range(x.rank) if i not in places]
    return routed(
        x, (x.dims[i] for i in kept), (kept.index(i) if i in kept else None for i in range(x.rank))
    )


def _exactly(number: float) -> Number:
    """A whole float keeps all its digits: as it prints, float32's least would be out of range."""
    return Fraction(int(number)) if number % 1 == 0 else roots.exact(number)


def reindexed(
    x: Value,
    dims: Iterable[Axis | Extent],
    formulas: Sequence[Formula],
    guard: Sequence[Formula] = (),
    fill: float = 0,
    padded: Sequence[int] = (),
) -> Value:
    """`result[p] = x[formulas(p)]`; or `fill` where a `guard` is negative at `p`, or where `p`
    reads outside one of the `padded` axes. A size among `dims` makes an axis without a name.
    """
    shape = tuple(dim if isinstance(dim, Axis) else Axis(Size.of(dim)) for dim in dims)

    def row(formula: Formula) -> Row:
        return Row.of(
            len(shape), {i: Size.of(s) for i, s in formula[0].items()}, Size.of(formula[1])
        )

    rows = tuple(map(row, formulas))
    tests = (*map(row, guard), *(side for i in padded for side in rows[i].inside(x.sizes[i])))
    value = _exactly(fill if tests else 0)
    step = Affine(nameless(shape), x.array.shape, rows, tests, value)
    (wire,) = current().emit(roots.reindexing, (x.wire,), (step,))
    return made(wire, shape, x.dtype, (x,))


def kept(rank: int, changes: Mapping[int, Formula] = {}) -> list[Formula]:
    """Formulas that leave each axis where it is, but for `changes`."""
    return [changes.get(i, ({i: 1}, 0)) for i in range(rank)]


def sliced(x: Value, at: int, start: Extent, count: Axis | Extent, step: Extent = 1) -> Value:
    """`count` elements of axis `at`. The caller has made sure that they are inside it."""
    axis = count if isinstance(count, Axis) else Axis(Size.of(count))
    dims = (*x.dims[:at], axis, *x.dims[at + 1 :])
    if (axis.size, Size.of(start), Size.of(step)) == (x.sizes[at], ZERO, ONE):
        return x.with_dims(dims)
    return reindexed(x, dims, kept(x.rank, {at: ({at: step}, start)}))


def selected(x: Value, at: int, index: Extent) -> Value:
    formulas: list[Formula] = [
        ({} if i == at else {i - (i > at): 1}, index if i == at else 0) for i in range(x.rank)
    ]
    return reindexed(x, x.dims[:at] + x.dims[at + 1 :], formulas)


def spliced(x: Value, at: int, start: Extent, part: Value) -> Value:
    """`x` with `part` in place of as many elements of axis `at`, from `start` on."""
    first = Size.of(start)
    end = first + part.sizes[at]
    before = [sliced(x, at, 0, first)] if first != ZERO else []
    after = [sliced(x, at, end, x.sizes[at] - end)] if end != x.sizes[at] else []
    whole = algebra.concatenated([*before, part, *after], at, x.dims) if before or after else part
    return resized(whole, x.dims)


def _groups(source: Shape, target: Shape) -> list[tuple[int, int]]:
    """How many axes of each shape make up each run of equal volume.

    If an axis may be empty, equal volumes say nothing of the runs, and all is one run.
    """
    if not current().knows(all_of(*(at_least(axis.size, 1) for axis in source))):
        return [(len(source), len(target))]
    return _runs(source, target)


def _runs(source: Shape, target: Shape) -> list[tuple[int, int]]:
    ends: list[list[tuple[int, int]]] = [[], []]
    a, b = list(source), list(target)
    for runs in ends:
        while run := _first_run(a, b):
            runs.append(run)
            a, b = a[run[0] :], b[run[1] :]
        a, b = a[::-1], b[::-1]
    return ends[0] + ([(len(a), len(b))] if a or b else []) + ends[1][::-1]


def _first_run(a: list[Axis], b: list[Axis]) -> tuple[int, int] | None:
    if a and b and a[0].size == b[0].size:
        return 1, 1
    if (a and a[0].size == ONE) or (b and b[0].size == ONE):
        return (1, 0) if a and a[0].size == ONE else (0, 1)
    volumes = {volume(tuple(b[:j])): j for j in range(len(b), 0, -1)}
    found = ((i, volumes.get(volume(tuple(a[:i])), 0)) for i in range(1, len(a) + 1))
    return next((run for run in found if run[1]), None)


def _reshaping(array: Array, shape: Shape, runs: tuple[tuple[int, int], ...]) -> Node:
    wholes, start = [], 0
    for count, _ in runs:
        wholes.append(Axis(volume(array.shape[start : start + count])))
        start += count
    middle = tuple(wholes)
    split = row_major(shape, middle, tuple(count for _, count in runs))
    merge = Merge(row_major(array.shape, middle, tuple(count for count, _ in runs)))
    index_map: IndexMap = (*([split] * (shape != middle)), *([merge] * (array.shape != middle)))
    return roots.reindexing(array, index_map)


def reshaped(x: Value, dims: Iterable[Axis | Extent]) -> Value:
    """`x` read in row-major order. The caller has made sure that the volumes are equal."""
    shape = tuple(dim_of(dim, weak=False) for dim in dims)
    source, target = x.array.shape, nameless(shape)
    if source == target:
        return x.with_dims(shape)
    runs = tuple(_groups(source, target))
    (wire,) = current().emit(_reshaping, (x.wire,), target, runs)
    return Value(wire, shape, x.dtype, (x,))


def _plain(axis: Axis) -> Axis:
    """A reshape makes `...` one ordinary axis."""
    return Axis(axis.size) if axis.is_ellipsis else axis


def merged(dims: Iterable[Axis]) -> Axis:
    """One axis for `dims`, which keeps those that are not units as its factors."""
    parts = [_plain(axis) for axis in dims if axis.size != ONE]
    return Axis.merged(parts) if parts else UNIT


def regrouped(dims: Shape, sizes: Sequence[Extent]) -> tuple[Shape, list[tuple[Shape, Shape]]]:
    """The axes of `dims` reshaped to `sizes`, and the runs of both that are not plain merges.

    An axis made of whole neighbours keeps them as its factors. Any other is named by its size.
    """
    source = tuple(leaf for dim in dims for leaf in (dim.leaves() if not dim.name else (dim,)))
    target = tuple(_plain(dim_of(size, weak=False)) for size in sizes)
    found: list[Axis] = []
    mixed = []
    for taken, made_of in _runs(source, target):
        before, after = source[:taken], target[:made_of]
        source, target = source[taken:], target[made_of:]
        if made_of == 1 and volume(before) == volume(after):
            after = (merged(before),)
        elif before and after:
            mixed.append((before, after))
        found += after
    return tuple(found), mixed


def resized(x: Value, dims: Sequence[Axis]) -> Value:
    """`x` under `dims`, whose sizes equal its own on this path, however they are written."""
    return Value(declared(x.wire, shape=nameless(dims)), dims, x.dtype, (x,))
