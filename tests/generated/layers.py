"""Moves that add the patterns which the runtime fuses, and near misses of them."""

import math
from fractions import Fraction

from tests.generated.draft import EXACT, FRESH, ROUNDED, Read
from tests.generated.index_maps import fill, shuffled
from tests.generated.world import insist
from weaves.spec import operators as op
from weaves.spec.arrays import BOOL, REAL, Array, Axis
from weaves.spec.conditions import at_least
from weaves.spec.nodes import Require, Weave
from weaves.spec.sizes import ONE, Size
from weaves.spec.strides import Affine, Merge, Route, Row, row_major


def _miss(draft):
    return draft.world.chance(0.08)


def _order(draft, letters):
    """`letters`, or in a near miss the same in another order."""
    return "".join(shuffled(draft.world, letters)) if _miss(draft) else letters


def _input(draft, *ranks):
    rank = draft.rng.choice(ranks)
    if draft.world.chance(0.5):
        return draft.real(draft.pick(lambda wire: len(wire.shape) == rank))
    return (
        draft.fitted(draft.pick(), draft.world.shape(rank)) if _miss(draft) else _new(draft, rank)
    )


def _new(draft, rank):
    return draft.source(Array(REAL, draft.world.shape(rank)))


def _weight(draft, axes, letters):
    letters = _order(draft, letters)
    return draft.weight(Array(REAL, tuple(axes[letter] for letter in letters))), letters


def _along(draft, function, wire, positions):
    """`wire` with a weight along its axes at `positions`, or in a near miss along others."""
    if _miss(draft):
        positions = draft.rng.sample(range(len(wire.shape)), len(positions))
    route = Route.picking(wire.shape, tuple(positions))
    reads = [Read(wire), Read(draft.weight(Array(REAL, route.cod)), (), (route,))]
    action = op.Elementwise("sub" if _miss(draft) else function)
    return draft.root(action, wire.shape, reads[:: -1 if _miss(draft) else 1], EXACT)


def _leak(draft, wire):
    """In a near miss something else reads a wire from the middle of the pattern."""
    if _miss(draft):
        draft.pointwise("neg", wire)
    return wire


def linear(draft):
    x = _input(draft, 1, 2, 2, 3)
    batch = "ab"[: len(x.shape) - 1]
    axes = {"i": x.shape[-1], "o": x.shape[-1] if draft.world.chance(0.3) else draft.world.axis()}
    weight = _weight(draft, axes, draft.rng.choice(("oi", "io")))
    output = _order(draft, batch + "o")
    y = _leak(draft, draft.einsum([(x, batch + "i"), weight], output))
    if draft.world.chance(0.7):
        _along(draft, "add", y, [output.index("o")])


def norm(draft):
    x = _input(draft, 1, 2, 2, 3)
    positions = list(range(len(x.shape)))
    targets = (shuffled(draft.world, positions) if _miss(draft) else positions)[
        -draft.rng.choice((1, 1, 2)) :
    ]
    action = op.Normalize(draft.world.chance(0.6), Fraction(1, 1000))
    y = _leak(draft, draft.over(action, x, targets))
    for function in ("mul", "add")[:: -1 if _miss(draft) else 1]:
        y = _along(draft, function, y, targets) if draft.world.chance(0.8) else y


def _windows(draft, x, count, padding_value):
    """The last `count` axes of `x` as their window positions, followed by their taps."""
    world, rng, lead = draft.world, draft.rng, len(x.shape) - count
    rank = lead + 2 * count
    rows, guard, positions, taps = [Row.of(rank, {i: ONE}) for i in range(lead)], [], [], []
    for j, axis in enumerate(x.shape[lead:]):
        width, stride, dilation = world.positive(), world.positive(), rng.choice((1, 1, 1, 2))
        before = rng.choice((0, 1, 1))
        after = rng.choice((0, 2)) if _miss(draft) else before
        reach = dilation * (width - 1)
        slack = axis.size + before + after - reach - 1
        if world.knows(at_least(slack, 0)):
            draft.add(Require(at_least(slack, 0), "the kernel fits"), [], [])
        positions.append(world.sized(slack // stride + (0 if _miss(draft) else 1)))
        taps.append(world.sized(width))
        step, offset = (-dilation, reach) if _miss(draft) else (dilation, 0)
        strides = {lead + j: stride, lead + count + j: Size.of(step)}
        rows.append(Row.of(rank, strides, Size.of(offset - before)))
        guard += rows[-1].inside(axis.size) if before or after else ()
        if guard and _miss(draft):
            guard.append(Row.of(rank, {lead + j: ONE, lead + count + j: -ONE}))
    value = fill(world) if _miss(draft) else padding_value
    dom = (*x.shape[:lead], *positions, *taps)
    return _leak(draft, draft.reindex(x, Affine(dom, x.shape, tuple(rows), tuple(guard), value)))


def convolution(draft):
    world, count = draft.world, draft.rng.choice((1, 1, 1, 2))
    batch = "b" * (count == 1 and world.chance(0.5))
    group, lead = "g" * (count == 1 and not batch and world.chance(0.5)), len(batch)
    if group:
        parts = (world.sized(2), *world.shape(2))
        x = draft.source(Array(REAL, (Axis.merged(parts[:2]), parts[2])))
        x = draft.reindex(x, row_major(parts, x.shape, (2, 1)))
    else:
        x = _input(draft, lead + 1 + count)
    windows = _windows(draft, x, count, Fraction(0))
    letters = batch + group + "c" + "xy"[:count] + "uv"[:count]
    axes = {**dict(zip(letters, windows.shape)), "f": world.axis()}
    weight = _weight(draft, axes, group + "fc" + "uv"[:count])
    y = draft.einsum(
        [(windows, letters), weight], _order(draft, batch + group + "f" + "xy"[:count])
    )
    if group:
        merged = (Axis.merged(y.shape[:2]), y.shape[2])
        y = draft.reindex(y, Merge(row_major(y.shape, merged, (2, 1))))
    if world.chance(0.7):
        _along(draft, "add", _leak(draft, y), [lead])


def pooling(draft):
    count, fold = draft.rng.choice((1, 1, 2)), draft.rng.choice(("max", "max", "sum", "sum", "min"))
    x = _input(draft, count, count + 1, count + 1, 3)
    neutral = Fraction(0) if fold == "sum" or draft.world.tame else -math.inf
    windows = _windows(draft, x, count, neutral)
    rank = len(windows.shape)
    targets = [rank - 1 - count] if _miss(draft) else range(rank - count, rank)
    taps = [windows.shape[i] for i in targets]
    insist(draft.world.nonempty(*taps))
    y = draft.over(op.Reduce(fold), windows, targets, EXACT)
    if fold == "sum":
        draft.pointwise("div", y, math.prod(axis.size for axis in taps) + int(_miss(draft)))


def _masked(draft, scores):
    world, rng = draft.world, draft.rng
    kind, plane = rng.choice(("none", "bias", "causal", "causal", "given")), scores.shape[-2:]
    shape = scores.shape[-rng.randint(1, len(scores.shape)) :]
    if kind in ("none", "bias"):
        return scores if kind == "none" else draft.pointwise("add", scores, draft.obtain(shape))
    if kind == "given":
        allowed = draft.source(Array(BOOL, shape))
    else:
        rows, columns = (
            draft.root(op.Coordinate(), (axis,), [], FRESH, [Weave(plane, (1 - i,))])
            for i, axis in ((1, plane[1]), (0, plane[0]))
        )
        test = rng.choice(("ge", "lt")) if _miss(draft) and not world.tame else "le"
        allowed = draft.pointwise(test, columns, rows)
    finite = _miss(draft) or (world.tame and kind == "given")
    hidden = Fraction(-3) if finite else -math.inf
    if world.chance(0.3):
        return draft.pointwise(
            "add", scores, draft.pointwise("where", allowed, Fraction(0), hidden)
        )
    return draft.pointwise("where", allowed, scores, hidden)


def attention(draft):
    world, query = draft.world, _input(draft, 2, 2, 3, 3, 4)
    batch = "bh"[: len(query.shape) - 2]
    axes = dict(zip(batch + "qd", query.shape))
    axes |= {"k": axes["q"] if world.chance(0.4) else world.axis(), "v": world.axis()}
    shared = batch[:-1] if _miss(draft) else batch
    key, value = (
        (draft.obtain(tuple(axes[letter] for letter in letters)), letters)
        for letters in (_order(draft, shared + "kd"), _order(draft, shared + "kv"))
    )
    scores = draft.einsum([(query, batch + "qd"), key], batch + "qk")
    if world.chance(0.7):
        function = "add" if _miss(draft) else draft.rng.choice(("mul", "div"))
        scale = draft.rng.choice((Fraction(1, 2), Fraction(3), Fraction(-1, 3)))
        if world.chance(0.3) and world.nonempty(axes["d"]):
            scale = draft.pointwise("sqrt", axes["d"].size)
        scores = draft.pointwise(function, scores, scale)
    scores = _leak(draft, _masked(draft, scores))
    action = op.Softmax(log=_miss(draft) and not world.tame)
    odds = _leak(draft, draft.over(action, scores, [len(batch) + (not _miss(draft))]))
    if world.chance(0.25):
        odds = draft.root(op.Dropout(Fraction(1, 4)), odds.shape, [Read(odds)], ROUNDED)
    draft.einsum([(odds, batch + "qk"), value], _order(draft, batch + "qv"))
