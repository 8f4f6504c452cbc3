"""Tensors that share memory, and writes through them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch

from weaves.importer import algebra, layouts, movement
from weaves.importer.layouts import Layout, Placement, Sizes
from weaves.importer.pairing import suspect_scramble
from weaves.importer.path import current
from weaves.importer.pointwise import apply, arange, cast, full
from weaves.importer.values import Alias, Extent, Value
from weaves.spec.arrays import Axis
from weaves.spec.conditions import Condition, all_of, any_of, at_least, at_most, equal, unequal
from weaves.spec.sizes import ONE, ZERO, Size, product


def view_of(
    x: Value,
    derive: Callable[[Value], Value],
    place: Callable[[Sizes, Size], Placement],
    dense: bool = False,
    plain: bool = False,
    shares: Callable[[], bool] = lambda: True,
    repeats: bool = False,
) -> Value:
    """`derive(x)`, in the memory of `x`. `place` gives its strides and offset from those of `x`.

    `derive` only moves elements, and is run again after a write. `dense` and `plain` say that the
    view is so whenever `x` is, and `repeats` that it may read one element twice.
    """
    result, layout = derive(x), x.layout
    result.alias = Alias(x, derive, shares, x.wire, repeats)
    result.layout = Layout(
        lambda: place(*layout.placement), (dense or plain) and layout.dense, plain and layout.plain
    )
    return result


def same_view(x: Value) -> Value:
    """Another tensor object for the very same memory, as from `detach`."""
    return view_of(x, Value.copy, Placement, plain=True)


def permute(x: Value, order: Sequence[int]) -> Value:
    moving = [i for i in order if x.sizes[i] != ONE]
    return view_of(
        x,
        lambda y: movement.permuted(y, order),
        lambda strides, offset: Placement(tuple(strides[i] for i in order), offset),
        dense=moving == sorted(moving),
        plain=list(order) == sorted(order),
    )


def unsqueeze(x: Value, at: int) -> Value:
    def place(strides: Sizes, offset: Size) -> Placement:
        own = strides[at] * x.sizes[at] if at < len(strides) else ONE
        return Placement((*strides[:at], own, *strides[at:]), offset)

    result = view_of(x, lambda y: movement.with_unit(y, at), place, plain=True)
    result.inserted = frozenset({at - result.rank, *(i - (i < at - x.rank) for i in x.inserted)})
    return result


def squeeze(x: Value, places: Sequence[int]) -> Value:
    """`x` without the axes at `places`, whose size is 1 on this path."""

    def place(strides: Sizes, offset: Size) -> Placement:
        return Placement(tuple(s for i, s in enumerate(strides) if i not in places), offset)

    return view_of(x, lambda y: movement.without_units(y, places), place, plain=True)


def expand(x: Value, dims: Sequence[Axis]) -> Value:
    """`x` broadcast to `dims`. The caller has made sure that it fits."""
    sizes, extra = tuple(dim.size for dim in dims), len(dims) - x.rank

    def place(strides: Sizes, offset: Size) -> Placement:
        found = [ZERO] * len(dims)
        for i in reversed(range(len(dims))):
            if i >= extra and current().decide(equal(x.sizes[i - extra], sizes[i])):
                found[i] = strides[i - extra]
            elif i < extra and x.rank and layouts.is_one(sizes[i]):
                found[i] = sizes[i + 1] * found[i + 1]
        return Placement(tuple(found), offset)

    result = view_of(
        x,
        lambda y: movement.stretched(y, dims),
        place,
        plain=sizes == x.sizes,
        repeats=sizes != x.sizes,
    )
    result.inserted = frozenset(i for i in x.inserted if sizes[i] == ONE)
    return result


def narrow(x: Value, at: int, start: Extent, count: Axis | Extent, step: Extent = 1) -> Value:
    """`count` elements of axis `at`. The caller has made sure that they are inside it."""

    def place(strides: Sizes, offset: Size) -> Placement:
        own = (*strides[:at], strides[at] * step, *strides[at + 1 :])
        return Placement(own, offset + strides[at] * start)

    leading = all(size == ONE for size in x.sizes[:at]) and Size.of(step) == ONE
    result = view_of(
        x, lambda y: movement.sliced(y, at, start, count, step), place, leading, leading and not at
    )
    result.inserted = x.inserted
    return result


def select(x: Value, at: int, index: Extent) -> Value:
    def place(strides: Sizes, offset: Size) -> Placement:
        return Placement(strides[:at] + strides[at + 1 :], offset + strides[at] * index)

    leading = all(size == ONE for size in x.sizes[:at])
    return view_of(x, lambda y: movement.selected(y, at, index), place, leading, not at)


def inferred(x: Value, shape: Sequence[Extent]) -> Sizes:
    """`shape` with its -1 worked out, and PyTorch's demands of a reshape of `x` to it."""
    path, sizes = current(), [Size.of(size) for size in shape]
    open_ = [i for i, size in enumerate(sizes) if path.decide(equal(size, -1))]
    rest = [size for i, size in enumerate(sizes) if i not in open_]
    shown = f"[{', '.join(map(path.show, sizes))}]"
    if len(open_) > 1:
        path.fail("only one size can be -1")
    path.need(
        all_of(*(at_least(size, 0) for size in rest if not size.var)),
        f"{shown} has a negative size",
    )
    if open_:
        path.need(
            all_of(*(unequal(size, 0) for size in rest)), f"the -1 in {shown} could be any size"
        )
        sizes[open_[0]] = x.numel // product(rest)
    path.need(_same_volume(x.sizes, sizes), f"{x} does not have the elements of {shown}")
    return tuple(sizes)


def _same_volume(a: Sequence[Size], b: Sequence[Size]) -> Condition:
    """Equal volumes, with the positive sizes that both have cancelled."""
    left, right = list(a), list(b)
    for size in a:
        if size in right and current().knows(at_least(size, 1)):
            left.remove(size)
            right.remove(size)
    return equal(product(left), product(right))


def reshape(x: Value, sizes: Sizes, copies: bool, dims: Sequence[Axis] | None = None) -> Value:
    """`x.reshape(sizes)` if it `copies` when it must, else `x.view(sizes)`; after `inferred`."""
    if dims is None:
        dims, before, after = movement.regrouped(x, sizes)
        suspect_scramble(before, after)
    source, layout, shape = x.sizes, x.layout, tuple(dims)

    def strides() -> Sizes | None:
        return layouts.viewed(source, layout.strides, sizes)

    def place(_: Sizes, offset: Size) -> Placement:
        own = strides()
        return layouts.contiguous(sizes).placement if own is None else Placement(own, offset)

    def shares() -> bool:
        return layout.dense or _only_splits(source, sizes) or strides() is not None

    if not copies and not shares():
        current().fail(f"the strides of {x} do not allow this view; use `reshape`", "W-VIEW")
    result = view_of(x, lambda y: movement.reshaped(y, shape), place, plain=True, shares=shares)
    result.inserted = frozenset(i - len(sizes) for i, size in enumerate(sizes) if size == ONE)
    return result


def _only_splits(source: Sizes, target: Sizes) -> bool:
    """Whether no two axes are merged, which is a view at any strides."""
    rest = list(target)
    for size in source:
        run = ONE
        while run != size and rest:
            run *= rest.pop(0)
        if run != size:
            return False
    return True


def contiguous(x: Value) -> Value:
    if x.layout.dense:
        return x
    sizes, layout = x.sizes, x.layout

    def already() -> bool:
        return layouts.is_contiguous(sizes, layout)

    result = view_of(x, Value.copy, Placement, shares=already)
    result.layout = Layout(
        lambda: (layout if already() else layouts.contiguous(sizes)).placement, True
    )
    return result


def write(target: Value, value: Value, overlap_raises: bool = True) -> None:
    """Put `value`, which has the sizes of `target`, into `target` and all that shares its memory."""
    path = current()
    _ = target.wire  # catch up with earlier writes, and so learn whether memory is still shared
    value = movement.resized(cast(value, target.dtype), target.dims)
    if overlap_raises and target.alias and not target.layout.dense and _may_overlap(target):
        apart = (
            any_of(at_most(n, 1), unequal(s, 0))
            for n, s in zip(target.sizes, target.layout.strides)
        )
        empty = (equal(size, 0) for size in target.sizes)
        path.need(
            any_of(all_of(*apart), *empty),
            "several elements written to are one in memory",
            "W-VIEW",
        )
    _store(target, value)


def _may_overlap(x: Value) -> bool:
    return x.alias is not None and (x.alias.repeats or _may_overlap(x.alias.parent))


def _store(target: Value, value: Value) -> None:
    alias = target.alias
    if alias and not alias.shares():
        alias = target.alias = None
    if alias:
        with current().unsuspecting():
            _store(alias.parent, _written_back(alias, value))
        alias.seen = alias.parent.wire
    if alias and alias.repeats:
        value = alias.derive(alias.parent)
    target.overwrite(value)


def _written_back(alias: Alias, value: Value) -> Value:
    """The parent's elements, with those that the view reads replaced by `value`."""
    parent = alias.parent
    flat = Axis(parent.numel)
    places = alias.derive(movement.reshaped(arange(flat), parent.dims))
    places, value = (movement.reshaped(x, [Axis(places.numel)]) for x in (places, value))
    hits = algebra.scattered(full(places.dims, 1), places, 0, flat)
    sums = algebra.scattered(
        cast(value, torch.int64) if value.dtype == torch.bool else value, places, 0, flat
    )
    hits, sums = (movement.reshaped(x, parent.dims) for x in (hits, sums))
    return apply("where", hits > 0, _like(sums, hits, value), parent)


def _like(sums: Value, hits: Value, value: Value) -> Value:
    """The one value that was sent to each place, however often it was sent."""
    count = apply("maximum", hits, 1)
    if value.dtype.is_floating_point:
        return apply("div", sums, count, dtype=value.dtype)
    result = sums // count
    for function, bound in (("maximum", value.datatype.low), ("minimum", value.datatype.high)):
        result = apply(function, result, bound) if bound else result
    return cast(result, value.dtype)
