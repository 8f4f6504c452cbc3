"""When axes, shapes and wires agree [T-AXIS]."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from weaves.checker.obligations import Breach, Check, Obligation, Witness, inhabited, rule, together
from weaves.spec.arrays import Array, Axis, Datatype, Shape, volume
from weaves.spec.conditions import FALSE, TRUE, Condition, any_of, at_least, at_most, equal, unequal
from weaves.spec.nodes import Effect
from weaves.spec.sizes import Quotient, Size, Var


@rule("W-SIZE")
def not_negative(axis: Axis) -> Iterator[Obligation]:
    claim = at_least(axis.size, 0)

    def tell(at: Witness) -> Breach:
        return Breach(
            f"axis {at.axis(axis)} can have a negative size",
            f"its size is {at.size(axis.size)}",
            "change the size, or assume away the sizes that make it negative",
        )

    if claim != TRUE and not axis.size.var:
        yield Obligation((Check("W-SIZE", claim, tell),), spreads=True)


@rule("W-DIVISOR")
def divides_by_nonzero(quotient: Quotient) -> Iterator[Obligation]:
    claim = unequal(quotient.divisor, 0)

    def tell(at: Witness) -> Breach:
        return Breach(
            f"`{Size.of(quotient).render(at.names)}` can divide by zero",
            f"the divisor is {at.size(quotient.divisor)}",
            "assume that the divisor is positive",
        )

    if claim != TRUE:
        yield Obligation((Check("W-DIVISOR", claim, tell),), spreads=True)


@rule("W-AXIS")
def same_identity(a: Axis, b: Axis, label: str = "W-AXIS") -> Iterator[Check]:
    """What two axes of one size need in order to agree."""
    if a.factors and b.factors:
        yield from same_order(a, b)
    elif a.name and b.name and a.name != b.name:

        def tell(at: Witness) -> Breach:
            return Breach(
                f"axis {at.axis(a)} meets axis {at.axis(b)}",
                f"both have size {at.of(a.size)}, so elements of different axes are paired",
                "transpose or insert axes so that each meets itself, or give them one name",
                "silent",
            )

        yield Check(label, at_most(a.size, 1), tell)


@rule("W-ORDER")
def same_order(a: Axis, b: Axis) -> Iterator[Check]:
    def tell(at: Witness) -> Breach:
        left, right = (at.axis(replace(axis, name=None)) for axis in (a, b))
        return Breach(
            f"{left} meets {right}, whose elements are in another order",
            f"both have size {at.of(a.size)}, so nothing raises, but the elements are scrambled",
            "merge the factors in one order on both sides",
            "silent",
        )

    yield from (Check("W-ORDER", claim, tell) for claim in shared_factors_stay(a, b))
    ours, theirs = _strides(a), _strides(b)
    only_ours = [entry for key, entry in ours.items() if key not in theirs]
    only_theirs = [entry for key, entry in theirs.items() if key not in ours]
    for (size, stride), (other, its) in itertools.product(only_ours, only_theirs):
        yield Check(
            "W-ORDER", any_of(at_most(size, 1), at_most(other, 1), unequal(stride, its)), tell
        )


def shared_factors_stay(a: Axis, b: Axis) -> Iterator[Condition]:
    """That each named factor which both axes have is in the same place in both."""
    theirs = _strides(b)
    for key, (size, stride) in _strides(a).items():
        if key in theirs:
            yield any_of(at_most(size, 1), equal(stride, theirs[key][1]))


def _strides(axis: Axis) -> dict[tuple[Var, int], tuple[Size, Size]]:
    """The size and stride of each named factor, by its name and which of that name it is."""
    leaves, seen = axis.leaves(), Counter[Var]()
    found = {}
    for i, leaf in enumerate(leaves):
        if leaf.name:
            seen[leaf.name] += 1
            found[leaf.name, seen[leaf.name]] = leaf.size, volume(leaves[i + 1 :])
    return found


_JOINTS: dict[str, tuple[str, str, Effect]] = {
    "W-COMPOSE": (
        "{0} is fed to a term that takes {1}",
        "make the two sides' axes match",
        "raises",
    ),
    "W-OUTPUT": (
        "the result is {0}, but the signature says {1}",
        "mend one or the other",
        "silent",
    ),
    "W-CARRY": ("a step gives back {0}, but the next takes {1}", "keep the carried axes", "raises"),
    "W-DEGREE": (
        "an operator's degree gives {0} where {1} is read",
        "mend the term file",
        "raises",
    ),
    "W-WEAVE": ("the targets {0} and {1} must be the same axes", "make them match", "raises"),
    "W-TOPK": ("top-k gives values on {0} but positions on {1}", "make them match", "raises"),
    "W-TIE": ("tied weights have the types {0} and {1}", "give them one shape", "raises"),
}


@rule(*_JOINTS)
def agreement(label: str, given: Shape, expected: Shape, identity: bool = True) -> Iterator[Check]:
    """That two shapes agree, where they meet at the kind of joint that `label` names."""
    if given == expected:
        return
    message, way_out, effect = _JOINTS[label]

    def tell(at: Witness, detail: str) -> Breach:
        texts = (" ".join(at.axis(axis).strip("`") for axis in side) for side in (given, expected))
        shown = [f"`{text}`" if text else "a scalar" for text in texts]
        return Breach(message.format(*shown), detail, way_out, effect)

    if len(given) != len(expected):
        yield Check(label, FALSE, lambda at: tell(at, f"{len(given)} axes, not {len(expected)}"))
        return

    def same_size(i: int, a: Size, b: Size) -> Check:
        return Check(
            label,
            equal(a, b),
            lambda at: tell(at, f"axis {i} has size {at.size(a)}, against {at.size(b)}"),
        )

    yield from (same_size(i, a.size, b.size) for i, (a, b) in enumerate(zip(given, expected)))
    for a, b in zip(given, expected) if identity else ():
        yield from same_identity(a, b)


@rule("W-DATATYPE")
def same_kind(given: Datatype, kind: str, place: str) -> Check:
    def tell(at: Witness) -> Breach:
        return Breach(
            f"{place} must be {kind}, but is {given.render(at.names)}",
            "this is so at every size",
            f"convert it with `.to({kind!r})`, or change the datatype that is declared",
        )

    return Check("W-DATATYPE", TRUE if given.kind == kind else FALSE, tell)


@rule("W-INDEX")
def within(
    given: Datatype, allowed: Datatype, place: str, present: Condition, loose: bool
) -> Iterator[Obligation]:
    """That the integers of type `given` are of type `allowed`, if any are `present`."""

    def bounded(bound: Size | None, limit: Size, side: str) -> Check:
        def tell(at: Witness) -> Breach:
            reach = f"can be {at.size(bound)}" if bound else f"has no {side} bound"
            extreme = "smallest" if side == "lower" else "largest"
            return Breach(
                f"{place} can be out of range: {given.render(at.names)} "
                f"is not within {allowed.render(at.names)}",
                f"it {reach}, but the {extreme} allowed is {at.size(limit)}",
                "assume a bound on the sizes, or clamp the values",
                coordinate={"index": at.of(bound or (limit - 1 if side == "lower" else limit + 1))},
            )

        holds = at_least if side == "lower" else at_most
        return Check("W-INDEX", holds(bound, limit) if bound else FALSE, tell)

    ends = ((given.high, allowed.high, "upper"), (given.low, allowed.low, "lower"))
    checks = (bounded(bound, limit, side) for bound, limit, side in ends if limit)
    for obligation in together(checks, present):
        yield replace(obligation, loose=loose)


def feeds(label: str, given: Array, expected: Array, loose: bool) -> Iterator[Obligation]:
    """That a wire of type `given` can be joined to one of type `expected`."""
    if given == expected:
        return
    yield from together(agreement(label, given.shape, expected.shape))
    place = {"W-OUTPUT": "the result", "W-CARRY": "the carried value"}.get(label, "this input")
    yield from together([same_kind(given.datatype, expected.datatype.kind, place)])
    if given.datatype.kind == expected.datatype.kind == "int":
        yield from within(given.datatype, expected.datatype, place, inhabited(given.shape), loose)
