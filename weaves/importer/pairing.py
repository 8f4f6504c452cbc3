"""When two axes meet: PyTorch's demands on their sizes, and the silent rules on their identity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from weaves.checker.axis_rules import same_identity, shared_factors_stay
from weaves.importer.path import current
from weaves.importer.signals import Unsupported
from weaves.importer.values import WEAK, Value
from weaves.spec.arrays import UNIT, Axis, Shape
from weaves.spec.conditions import TRUE, all_of, any_of, at_most, equal, implies
from weaves.spec.sizes import ONE, Var


def resolved(axis: Axis) -> Axis:
    """`axis` under the names of the signature, with those that the code has equated made one."""
    name = axis.name and current().representative(Var(axis.name.name))
    return Axis(axis.size, name, tuple(map(resolved, axis.factors)))


def _is_strong(axis: Axis) -> bool:
    return bool(axis.name and axis.name.serial != WEAK)


def _richer(a: Axis, b: Axis) -> Axis:
    return max(a, b, key=lambda axis: (_is_strong(axis), bool(axis.factors), bool(axis.name)))


def _differ(a: Axis, b: Axis) -> bool:
    return bool(a.name and b.name) and resolved(a).name != resolved(b).name


def _quoted(axis: Axis) -> str:
    return f"`{axis.render()}`"


def firmed(shape: Shape, other: Shape) -> Shape:
    """`shape`, with a name that comes only from a size made binding if it is out of place.

    That is so when `other`, lined up from the right, has that axis somewhere else, and unmatched.
    """
    if all(not axis.name or _is_strong(axis) for axis in shape):
        return shape
    ours, theirs = ([resolved(axis).name for axis in reversed(s)] for s in (shape, other))
    unmatched = {name for i, name in enumerate(theirs) if name and ours[i : i + 1] != [name]}
    facing = [i < len(other) and other[-1 - i].size != ONE for i in range(len(shape))]
    misplaced = [
        f and n in unmatched and n != theirs[i] for i, (n, f) in enumerate(zip(ours, facing))
    ]
    return tuple(resolved(axis) if wrong else axis for axis, wrong in zip(shape, misplaced[::-1]))


def suspect_identity(a: Axis, b: Axis, label: str = "W-AXIS", verb: str = "is paired with") -> None:
    """Report `a` and `b` where they have one size, but differ in identity or in order."""
    if a == b or any(axis.name and not _is_strong(axis) for axis in (a, b)):
        return
    path, same_size = current(), equal(a.size, b.size)
    for check in same_identity(resolved(a), resolved(b), label):
        why = "in another order" if check.rule == "W-ORDER" else "a different axis"
        message = f"axis {_quoted(a)} {verb} {_quoted(b)}, which is {why}"
        path.suspect(implies(same_size, check.claim), message, check.rule)


def matched(a: Axis, b: Axis, what: str) -> Axis:
    """Two axes that must be one, as in a contraction. The result has the size of `a`."""
    if a == b:
        return a
    path = current()
    if a.is_ellipsis or b.is_ellipsis:
        raise Unsupported(f"{what} depends on how many axes `...` stands for")
    suspect_identity(a, b)
    if a.size == b.size:
        return _richer(a, b)
    path.need(equal(a.size, b.size), f"{what}: {_quoted(a)} must equal {_quoted(b)}")
    if a.name and b.name:
        path.identify(Var(a.name.name), Var(b.name.name))  # so that this fault has no echoes
    return a


def _stretched(a: Axis, b: Axis) -> Axis:
    """What `a`, of the operand with more axes, and `b` broadcast to."""
    path = current()
    if a == b or b.size == ONE:
        return a
    if a.size == ONE:
        return b
    a_unit, b_unit, same = equal(a.size, 1), equal(b.size, 1), equal(a.size, b.size)
    if a.size != b.size and path.knows(b_unit):
        return a
    if a.size != b.size and path.knows(a_unit):
        return b
    if _is_strong(a) and _is_strong(b) and _differ(a, b):
        message = f"broadcasting pairs axis {_quoted(b)} with {_quoted(a)}, a different axis"
        path.suspect(at_most(b.size, 1), message, "W-BROADCAST")
    else:
        suspect_identity(a, b, "W-BROADCAST")
    if path.knows(same):
        return _richer(a, b)
    message = f"axes {_quoted(a)} and {_quoted(b)} do not broadcast"
    path.need(any_of(same, a_unit, b_unit), message, "W-BROADCAST")
    if path.knows(any_of(same, a_unit)) and not (_is_strong(a) and path.knows(same)):
        return b
    return a if path.decide(any_of(same, b_unit)) else b


def broadcast_dims(shapes: Sequence[Shape]) -> Shape:
    """The axes that `shapes` broadcast to."""
    longest, *others = sorted(shapes, key=len, reverse=True)
    dims = list(longest)
    for shape in others:
        dims, shape = list(firmed(tuple(dims), shape)), firmed(shape, tuple(dims))
        for i in range(-len(shape), 0):
            if dims[i].is_ellipsis != shape[i].is_ellipsis:
                raise Unsupported("this broadcast depends on how many axes `...` stands for")
            dims[i] = _stretched(dims[i], shape[i])
    return tuple(dims)


def broadcast(values: Sequence[Value]) -> Shape:
    for column in values:
        for flat in values:
            if 0 < flat.rank < column.rank:
                _suspect_outer(column, flat)
    return broadcast_dims([value.dims for value in values])


def stretches_to(source: Shape, target: Shape, what: str) -> None:
    """That `source` broadcasts to `target` without growing it, as in-place operations need."""
    path = current()
    if len(source) > len(target):
        path.fail(f"{what} has {len(source)} dimensions, but only {len(target)} fit", "W-BROADCAST")
    for a, b in zip(reversed(firmed(target, source)), reversed(firmed(source, target))):
        if a != b and b.size != ONE and not (a.size != b.size and path.knows(equal(b.size, 1))):
            if a.is_ellipsis or b.is_ellipsis:
                raise Unsupported("this broadcast depends on how many axes `...` stands for")
            suspect_identity(b, a, "W-BROADCAST")
            message = f"axis {_quoted(b)} of {what} does not fit axis {_quoted(a)}"
            path.need(any_of(equal(a.size, b.size), equal(b.size, 1)), message, "W-BROADCAST")


def _suspect_outer(column: Value, flat: Value) -> None:
    if column.sources == flat.sources:
        return
    for i in range(-flat.rank, 0):
        axis = flat.dims[i]
        if column.dims[i].size == ONE and i not in column.inserted and axis.size != ONE:
            own = [_key(dim) for dim in column.dims[: -flat.rank]]
            if _key(axis) in own:
                message = f"the column {column} meets the flat {flat}, so every pair is computed"
                current().suspect(at_most(axis.size, 1), message, "W-OUTER")


def _key(axis: Axis) -> object:
    """What makes two axes the same for W-OUTER. Two equal numbers may be anything."""
    if axis.size.constant is not None:
        return object()
    return resolved(axis).name or axis.size.var or axis.size


def suspect_scramble(source: Shape, target: Shape) -> None:
    """Report a reshape after which an axis that both shapes name has moved among the elements."""
    before, after = (
        replace(Axis.merged((UNIT, *map(resolved, s))), name=None) for s in (source, target)
    )
    if (harmless := all_of(*shared_factors_stay(before, after))) != TRUE:
        old, new = (" ".join(axis.render() for axis in shape) for shape in (source, target))
        message = f"reading `{old}` as `{new}` scrambles the axes; transpose them first"
        current().suspect(harmless, message, "W-ORDER")
