"""Random index maps that are in bounds by construction."""

import math
from fractions import Fraction

from tests.generated.world import insist
from weaves.spec.arrays import UNIT, Axis, volume
from weaves.spec.conditions import equal
from weaves.spec.sizes import ONE, ZERO, Size, ceiling, minimum
from weaves.spec.strides import Affine, Merge, Route, Row


def shuffled(world, items):
    return world.rng.sample(list(items), len(items))


def fill(world):
    finite = [Fraction(0), Fraction(0), Fraction(1), Fraction(-2), Fraction(1, 2)]
    return world.rng.choice(finite if world.tame else [*finite, -math.inf, math.inf])


def chain_into(world, cod, length):
    """An index map of `length` steps that ends at `cod`, and the shape that it starts from."""
    steps = ()
    for _ in range(length):
        builders = (_route, _affine, _affine, _merge) if len(cod) > 1 else (_route, _affine)
        steps = (world.rng.choice(builders)(world, cod), *steps)
        cod = steps[0].dom
        insist(world.affordable(cod))
    return steps, cod


def chain_from(world, degree):
    """An index map that starts from `degree`, and the shape that it ends at."""
    rng = world.rng
    if world.chance(0.3):
        return (), degree
    picks = rng.sample(range(len(degree)), rng.randint(0, len(degree)))
    if picks and world.chance(0.1):
        picks.append(rng.choice(picks))
    cod = [UNIT if world.chance(0.15) else degree[pick] for pick in picks]
    if world.chance(0.15):
        picks, cod = [None, *picks], [UNIT, *cod]
    route = Route(degree, tuple(cod), tuple(picks))
    if len(cod) < 2 or world.chance(0.7):
        return (route,), route.cod
    # Two coordinates read one axis by their difference, as relative positions do.
    first, second, *rest = cod
    row = Row.of(len(cod), {0: ONE, 1: -ONE}, second.size - 1)
    kept = [Row.of(len(cod), {i: ONE}) for i in range(2, len(cod))]
    guarded = world.chance(0.4)
    axis = first if guarded else world.sized(first.size + second.size - 1)
    guard = row.inside(axis.size) if guarded else ()
    step = Affine(route.cod, (axis, *rest), (row, *kept), guard, fill(world))
    return (route, step), step.cod


def _route(world, cod):
    dom, picks = [], []
    for axis in cod:
        if world.knows(equal(axis.size, 1)) and world.chance(0.8):
            picks.append(len(dom) if world.chance(0.7) else None)
            dom += [] if picks[-1] is None else [world.axis()]
        elif axis in dom and world.chance(0.6):
            picks.append(dom.index(axis))
        else:
            picks.append(len(dom))
            dom.append(axis)
    dom += world.shape(0, 0, 1)
    order = shuffled(world, range(len(dom)))
    picks = tuple(None if pick is None else order.index(pick) for pick in picks)
    return Route(tuple(dom[i] for i in order), cod, picks)


def _reading(world, axis):
    """A way to read `axis`: new axes with their strides, an offset, and whether to guard it."""
    n, rng, stride = axis.size, world.rng, world.positive()
    start = Size.of(rng.choice((0, 1, 1, 2)))
    kind = rng.choice("flip slice back select still window padded shift split split ragged".split())
    if kind == "flip":
        return [(axis, -ONE)], n - 1, False
    if kind in ("slice", "back"):
        taken = world.sized(ceiling(n - start, stride))
        forward = kind == "slice"
        return [(taken, stride if forward else -stride)], start if forward else n - 1 - start, False
    if kind in ("select", "still"):
        position = rng.choice((ZERO, n - 1, n // 2))
        return [(world.axis(), ZERO)] * (kind == "still"), position, not world.nonempty(axis)
    if kind in ("window", "padded"):
        taps, dilation = world.sized(world.positive()), Size.of(rng.choice((1, 1, 2)))
        padding = start if kind == "padded" else ZERO
        count = (n + 2 * padding - dilation * (taps.size - 1) - 1) // stride + 1
        return [(world.sized(count), stride), (taps, dilation)], -padding, kind == "padded"
    if kind == "shift":
        longer = world.sized(n + rng.choice((0, 1, 2)))
        return [(longer, ONE)], rng.choice((-start, start, -stride)), True
    if kind == "split" and axis.factors:
        strides = [volume(axis.factors[i + 1 :]) for i in range(len(axis.factors))]
        return list(zip(axis.factors, strides)), ZERO, False
    tiles = world.sized(ceiling(n, stride) if kind == "ragged" else n // stride)
    return [(tiles, stride), (world.sized(stride), ONE)], ZERO, kind == "ragged"


def _affine(world, cod):
    rng, dom, reads = world.rng, [], []
    changed = rng.sample(range(len(cod)), min(len(cod), rng.choice((1, 1, 2))))
    diagonal = len(changed) == 2 and world.chance(0.25)
    if diagonal:
        dom.append(world.sized(minimum(*(cod[j].size for j in changed))))
    for j, axis in enumerate(cod):
        if diagonal and j in changed:
            reads.append(({0: ONE}, ZERO, False))
            continue
        parts, offset, guarded = _reading(world, axis) if j in changed else ([(axis, ONE)], ZERO, 0)
        reads.append(({len(dom) + i: s for i, (_, s) in enumerate(parts)}, offset, guarded))
        dom += [part for part, _ in parts]
    order = shuffled(world, range(len(dom))) if world.chance(0.4) else list(range(len(dom)))
    rows, guard = [], []
    for axis, (strides, offset, guarded) in zip(cod, reads):
        rows.append(Row.of(len(dom), {order.index(i): s for i, s in strides.items()}, offset))
        guard += rows[-1].inside(axis.size) if guarded else ()
    if len(dom) > 1 and world.chance(0.12):
        i, j = rng.sample(range(len(dom)), 2)
        guard.append(Row.of(len(dom), {i: ONE, j: -ONE}, Size.of(rng.choice((-1, 0, 1)))))
    return Affine(tuple(dom[i] for i in order), cod, tuple(rows), tuple(guard), fill(world))


def _merge(world, cod):
    """Some axes of `cod` become one, in any order of significance, and perhaps reversed."""
    rng = world.rng
    merged = rng.sample(range(len(cod)), min(len(cod), rng.choice((2, 2, 3))))
    if world.chance(0.4):
        merged.sort()
    flipped = [i for i in merged if world.chance(0.12)]
    strides, offset, stride = {}, ZERO, ONE
    for i in reversed(merged):
        strides[i] = -stride if i in flipped else stride
        offset += stride * (cod[i].size - 1) if i in flipped else ZERO
        stride *= cod[i].size
    whole = Axis(stride) if flipped else Axis.merged(cod[i] for i in merged)
    lines = [(axis, Row.of(len(cod), {i: ONE})) for i, axis in enumerate(cod) if i not in merged]
    lines.insert(rng.randint(0, len(lines)), (whole, Row.of(len(cod), strides, offset)))
    return Merge(Affine(cod, *map(tuple, zip(*lines))))
