"""The rules for a broadcast operator: its degree, its weaves and its operator."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

from weaves.checker.axis_rules import agreement, same_kind, within
from weaves.checker.obligations import Breach, Check, Obligation, Witness, inhabited, rule, together
from weaves.checker.stride_rules import step_obligations
from weaves.spec import operators as op
from weaves.spec.arrays import Array, Axis, Datatype, Shape
from weaves.spec.conditions import FALSE, Condition, any_of, at_least, at_most, equal
from weaves.spec.datatypes import numeric
from weaves.spec.nodes import Broadcast
from weaves.spec.sizes import total


def root_obligations(root: Broadcast, loose: Sequence[bool]) -> Iterator[Obligation]:
    """`loose[i]` says that input `i` may not reach the bounds of its datatype."""
    joints = [(root.degree, weave.tiled_shape) for weave in root.outputs]
    joints += [joint for operand in root.inputs for joint in root.joints(operand)]
    yield from together(check for joint in joints for check in agreement("W-DEGREE", *joint))
    for operand in root.inputs:
        for step in operand.index_map:
            yield from step_obligations(step)
    yield from _operator_obligations(root, loose)


def _operator_obligations(root: Broadcast, loose: Sequence[bool]) -> Iterator[Obligation]:
    seen = [operand.seen for operand in root.inputs]
    made = [weave.target_shape for weave in root.outputs]
    match root.operator:
        case (
            op.Identity() | op.Cast() | op.Constant() | op.Coordinate() | op.Dropout() | op.Noise()
        ):
            return
        case op.Elementwise(function):
            family = op.FUNCTIONS[function].family
            tests = {"logic": seen, "choice": seen[:1]}.get(family, [])
            yield from together(
                same_kind(x.datatype, "bool", f"`{function}`'s test") for x in tests
            )
            if function in ("floordiv", "mod") and root.cod[0].datatype.kind == "int":
                yield from _divisor_keeps_its_sign(numeric(seen[1].datatype), root.degree, loose[1])
        case op.Contract(labels):
            targets = dict.fromkeys(
                pair for row, x in zip(labels, seen) for pair in zip(row, x.shape)
            )
            # Agreement is not transitive, since an axis without a name agrees with any.
            pairs = [(a, b) for (i, a), (j, b) in itertools.combinations(targets, 2) if i == j]
            yield from together(c for a, b in pairs for c in agreement("W-WEAVE", (a,), (b,)))
        case op.Reduce(fold):
            yield from _has_a_choice(seen[0], f"`{fold}`") if fold in ("max", "min") else ()
        case op.Softmax() | op.Normalize():
            yield from together(agreement("W-WEAVE", seen[0].shape, made[0]))
        case op.Concatenate():
            yield from _joins_all([x.shape[0] for x in seen], made[0][0])
        case op.Gather():
            yield from _indexes(seen[1], seen[0].shape[0], root.degree, loose[1])
        case op.ScatterAdd():
            yield from together(agreement("W-WEAVE", seen[0].shape, seen[1].shape))
            yield from _indexes(seen[1], made[0][0], root.degree, loose[1])
        case op.TopK():
            yield from together(agreement("W-TOPK", made[0], made[1]))
            yield from _takes_no_more(made[0][0], seen[0].shape[0])
        case op.Categorical():
            yield from _has_a_choice(seen[0], "sampling")
        case _:
            assert_never(root.operator)


@rule("W-DIVISOR")
def _divisor_keeps_its_sign(divisor: Datatype, degree: Shape, loose: bool) -> Iterator[Obligation]:
    def tell(at: Witness) -> Breach:
        return Breach(
            "this integer division can divide by zero",
            f"the divisor is {divisor.render(at.names)}, which holds 0 at these sizes",
            "clamp the divisor to at least 1",
        )

    positive: Condition = at_least(divisor.low, 1) if divisor.low else FALSE
    negative: Condition = at_most(divisor.high, -1) if divisor.high else FALSE
    for obligation in together(
        [Check("W-DIVISOR", any_of(positive, negative), tell)], inhabited(degree)
    ):
        yield replace(obligation, loose=loose)


@rule("W-EMPTY")
def _has_a_choice(seen: Array, what: str) -> Iterator[Obligation]:
    def filled(axis: Axis) -> Check:
        def tell(at: Witness) -> Breach:
            return Breach(
                f"{what} can have nothing to choose from",
                f"axis {at.axis(axis)} has size {at.size(axis.size)}",
                "assume that the axis is not empty",
            )

        return Check("W-EMPTY", at_least(axis.size, 1), tell)

    return together(map(filled, seen.shape))


@rule("W-WEAVE")
def _joins_all(parts: Sequence[Axis], whole: Axis) -> Iterator[Obligation]:
    joined = total(part.size for part in parts)

    def tell(at: Witness) -> Breach:
        return Breach(
            f"this concatenation does not fill axis {at.axis(whole)}",
            f"the parts have size {at.size(joined)}, and the axis {at.size(whole.size)}",
            "leave the joined axis's size to be worked out",
        )

    return together([Check("W-WEAVE", equal(joined, whole.size), tell)])


@rule("W-INDEX")
def _indexes(index: Array, axis: Axis, degree: Shape, loose: bool) -> Iterator[Obligation]:
    yield from together([same_kind(index.datatype, "int", "an index")])
    if index.datatype.kind == "int":
        present = inhabited(degree + index.shape)
        yield from within(index.datatype, Datatype.below(axis.size), "an index", present, loose)


@rule("W-TOPK")
def _takes_no_more(taken: Axis, offered: Axis) -> Iterator[Obligation]:
    def tell(at: Witness) -> Breach:
        return Breach(
            f"top-k can ask for more elements than axis {at.axis(offered)} has",
            f"it takes {at.size(taken.size)} of {at.size(offered.size)}",
            "take the `min` of the two sizes, or assume that there are enough",
        )

    return together([Check("W-TOPK", at_most(taken.size, offered.size), tell)])
