"""The rules for index maps: broadcasting, bounds and merges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import assert_never

from weaves.checker.axis_rules import same_identity
from weaves.checker.obligations import Breach, Check, Obligation, Witness, inhabited, rule, together
from weaves.spec.arrays import Axis, Shape, volume
from weaves.spec.conditions import (
    TRUE,
    Condition,
    all_of,
    any_of,
    at_least,
    at_most,
    equal,
    unequal,
)
from weaves.spec.sizes import AUXILIARY, ONE, ZERO, Size, Var, maximum, minimum, total
from weaves.spec.strides import Affine, Merge, Route, Row, Step


def step_obligations(step: Step) -> Iterator[Obligation]:
    match step:
        case Route():
            yield from together(pairs_like_with_like(step))
        case Affine():
            yield from lands_inside(step, "W-BOUNDS")
        case Merge(split):
            yield from lands_inside(split, "W-MERGE")
            yield from is_bijection(split)
        case _:
            assert_never(step)


@rule("W-BROADCAST")
def pairs_like_with_like(route: Route) -> Iterator[Check]:
    pairs = [(axis, None if i is None else route.dom[i]) for axis, i in zip(route.cod, route.picks)]
    yield from (_stretches_or_fits(axis, other) for axis, other in pairs if axis != other)
    for axis, other in pairs:
        for check in same_identity(axis, other, "W-BROADCAST") if other else ():
            yield Check(check.rule, any_of(equal(axis.size, 1), check.claim), check.tell)


def _stretches_or_fits(axis: Axis, other: Axis | None) -> Check:
    size = other.size if other else ONE

    def tell(at: Witness) -> Breach:
        if not other:
            detail = f"its size is {at.size(axis.size)}"
            return Breach(f"axis {at.axis(axis)} is dropped", detail, "only size 1 can be dropped")
        stretched = at.of(size) == 1
        return Breach(
            f"broadcasting pairs axis {at.axis(axis)} with axis {at.axis(other)}",
            f"{at.axis(axis)} has size {at.of(axis.size)} and {at.axis(other)} size {at.of(size)}"
            + (f", so nothing raises, but {at.axis(other)} is stretched" if stretched else ""),
            "axes line up from the right: insert unit axes, as in `x[:, None]`, or transpose",
            "silent" if stretched else "raises",
        )

    return Check("W-BROADCAST", any_of(equal(axis.size, 1), equal(axis.size, size)), tell)


def _point(shape: Shape, tag: str) -> tuple[tuple[Var, Size], ...]:
    return tuple((Var(f"{tag} {i}", AUXILIARY), axis.size) for i, axis in enumerate(shape))


def _position(row: Row, point: Sequence[Size]) -> Size:
    return total(stride * point[i] for i, stride in row.used()) + row.offset


def _named(shape: Shape, point: Sequence[int], at: Witness) -> dict[str, int]:
    names = [axis.render(at.names) if axis.name else f"axis {i}" for i, axis in enumerate(shape)]
    unique = (name if names.count(name) == 1 else f"axis {i}" for i, name in enumerate(names))
    return dict(zip(unique, point))


def _listed(coordinate: dict[str, int]) -> str:
    return "(" + ", ".join(f"{name} = {value}" for name, value in coordinate.items()) + ")"


@rule("W-BOUNDS")
def lands_inside(step: Affine, label: str) -> Iterator[Obligation]:
    """An affine map is in bounds exactly when its domain is empty or its extreme corners are."""
    coordinates = _point(step.dom, "p") if step.guard else ()
    point = [Size.of(var) for var, _ in coordinates]

    def end(row: Row, axis: Axis, upper: bool) -> Check:
        if step.guard:
            position = _position(row, point)
        else:
            outward = maximum if upper else minimum
            spans = (outward(stride, 0) * (step.dom[i].size - 1) for i, stride in row.used())
            position = total(spans) + row.offset

        def tell(at: Witness) -> Breach:
            corner = [
                at.of(a.size) - 1 if at.of(stride) and (at.of(stride) > 0) == upper else 0
                for a, stride in zip(step.dom, row.strides)
            ]
            side = "past the end" if upper else "before the start"
            where = _named(step.dom, [at.of(p) for p in point] if step.guard else corner, at)
            return Breach(
                f"this reads {side} of axis {at.axis(axis)}",
                f"coordinate {_listed(where)} reads position {at.of(position)}, "
                f"but {at.axis(axis)} has size {at.of(axis.size)}",
                f"shorten the output's axes, or pad {at.axis(axis)} by giving a `fill`",
                coordinate=where,
            )

        return Check(
            label, at_most(position, axis.size - 1) if upper else at_least(position, 0), tell
        )

    checks = (end(row, axis, up) for row, axis in zip(step.rows, step.cod) for up in (True, False))
    passes = (at_least(_position(row, point), 0) for row in step.guard)
    for obligation in together(checks, all_of(inhabited(step.dom), *passes)):
        yield Obligation(obligation.checks, obligation.given, coordinates)


def is_row_major(step: Affine) -> bool:
    """Whether each row counts through axes of its own, in some order, and fills its target.

    Such a map is a bijection at any sizes: nested division gives its inverse.
    """
    used: list[int] = []
    for row, axis in zip(step.rows, step.cod):
        waiting, stride = dict(row.used()), ONE
        while waiting:
            fitting = [i for i, own in waiting.items() if own == stride]
            if not fitting:
                return False
            used.append(min(fitting, key=lambda i: step.dom[i].size != ONE))
            del waiting[used[-1]]
            stride *= step.dom[used[-1]].size
        if row.offset != ZERO or stride != axis.size:
            return False
    others = (axis.size for i, axis in enumerate(step.dom) if i not in used)
    return not step.guard and len(set(used)) == len(used) and all(s == ONE for s in others)


@rule("W-MERGE")
def is_bijection(split: Affine) -> Iterator[Obligation]:
    """A map that is in bounds, one to one and between shapes of one volume is onto."""
    parts, whole = volume(split.dom), volume(split.cod)

    def tell_count(at: Witness) -> Breach:
        return Breach(
            "this merge does not keep the number of elements",
            f"it makes {at.size(whole)} elements from {at.size(parts)}",
            "give the merged axis the product of its factors' sizes",
        )

    yield from together([Check("W-MERGE", equal(parts, whole), tell_count)])
    first, second = _point(split.dom, "p"), _point(split.dom, "q")
    p, q = ([Size.of(var) for var, _ in point] for point in (first, second))

    def tell_overlap(at: Witness) -> Breach:
        one, other = (_named(split.dom, [at.of(x) for x in point], at) for point in (p, q))
        return Breach(
            "this merge sends two elements to one place",
            f"{_listed(one)} and {_listed(other)} both go to "
            f"{[at.of(_position(row, p)) for row in split.rows]}",
            "give each axis the product of the faster axes' sizes as its stride",
            coordinate=one,
        )

    if not is_row_major(split):
        apart = (unequal(_position(row, p), _position(row, q)) for row in split.rows)
        claim = any_of(_dominant(split), all_of(*map(equal, p, q)), *apart)
        if claim != TRUE:
            check = Check("W-MERGE", claim, tell_overlap)
            yield Obligation((check,), inhabited(split.dom), first + second)


def _dominant(step: Affine) -> Condition:
    """A test for one to one with no coordinates: each stride outruns all that the lesser reach.

    It is sufficient for any order of the axes; the order tried is by how large the strides look.
    """
    conditions: list[Condition] = []
    unseen = set(range(len(step.dom)))
    for row in step.rows:
        lengths = {i: _magnitude(stride) for i, stride in row.used()}
        reach = ZERO
        for i in sorted(lengths, key=lambda i: _at_threes(lengths[i])):
            conditions.append(any_of(at_most(step.dom[i].size, 1), at_least(lengths[i], reach + 1)))
            reach += maximum(lengths[i], -lengths[i]) * (step.dom[i].size - 1)
            unseen.discard(i)
    return all_of(*conditions, *(at_most(step.dom[i].size, 1) for i in sorted(unseen)))


def _at_threes(size: Size) -> int:
    return size.evaluate(dict.fromkeys(size.variables, 3))


def _magnitude(stride: Size) -> Size:
    return -stride if _at_threes(stride) < 0 else stride
