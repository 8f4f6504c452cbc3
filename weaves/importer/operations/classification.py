"""Losses over classes: cross entropy, negative log likelihood and the margin over classes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

import torch

from weaves.importer import algebra, movement, views
from weaves.importer.layouts import unknown_layout
from weaves.importer.operations.demands import (
    follow_only,
    laid,
    need_one_dtype,
    need_rank,
    need_real,
    need_shape,
    plain,
    positive,
    refuse,
)
from weaves.importer.operations.losses import MEAN, NONE, reduced
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.pointwise import apply, arange, bounded, cast
from weaves.importer.registry import operation
from weaves.importer.values import Extent, Value
from weaves.spec import operators as op
from weaves.spec.arrays import UNIT
from weaves.spec.conditions import any_of, at_least, at_most, equal
from weaves.spec.hypergraph import Edge, Wires
from weaves.spec.nodes import Broadcast, Rearrange
from weaves.spec.sizes import ZERO, Size, maximum, minimum
from weaves.spec.strides import Affine


def _class_axis(x: Value) -> int:
    if not x.rank:
        current().fail("the input must have at least 1 dimension")
    return min(1, x.rank - 1)


def _class_weights(x: Value, weight: Value) -> Value:
    """`weight`, checked and shaped to broadcast along the classes of `x`."""
    at = _class_axis(x)
    if weight.rank != 1 and x.rank > 2:
        refuse("on images with weights that are no vector, where PyTorch only counts them")
    need_shape(weight, (x.dims[at],), "the classes' weights")
    return movement.routed(weight, (x.dims[at], *[UNIT] * (x.rank - 1 - at)), [0])


def _at_classes(x: Value, classes: Value) -> Value:
    at = _class_axis(x)
    index = algebra.as_position(movement.with_unit(classes, at), x.sizes[at])
    return movement.without_units(algebra.gathered(x, index, at), [at])


def _checked_target(x: Value, target: Value) -> Value:
    """`target` under the axes of `x` other than its classes."""
    at = _class_axis(x)
    if target.dtype != torch.int64 and (target.dtype != torch.uint8 or x.rank > 2):
        current().fail(f"the target must be of torch.int64, not {target.dtype}")
    need_real(x)
    if x.rank == target.rank == 1:
        current().need(equal(target.sizes[0], 1), f"the input {x} is one sample, not {target}")
        target = movement.without_units(target, [0])
    need_rank(target, f"the target for the input {x}", x.rank - 1)
    dims = x.dims[:at] + x.dims[at + 1 :]
    for own, other in zip(dims, target.dims):
        matched(own, other, f"axis {at} of the input {x} holds the classes, so for the target")
    return movement.resized(cast(target, torch.int64), dims)


def _counted(target: Value, ignored: Extent) -> tuple[Value, Value | None]:
    """The targets with 0 for each that is ignored, and which count, unless all do."""
    path, low, high = current(), target.datatype.low, target.datatype.high
    apart = [at_least(low, ignored + 1)] if low else []
    if path.knows(any_of(*apart, *([at_most(high, ignored - 1)] if high else []))):
        return target, None
    counts = apply("ne", target, ignored)
    others = bounded(target, *_range_without(target, Size.of(ignored)))
    return apply("where", counts, others, 0), counts


def _range_without(x: Value, ignored: Size) -> tuple[Size | None, Size | None]:
    """Bounds on the elements other than `ignored`, which a fill or a `where` has put among them."""
    path, lows, highs = current(), [], []
    for low, high in _origins(x):
        if not (low and high):
            return None, None
        if not low == high == ignored:
            lows.append(low + 1 if path.knows(equal(low, ignored)) else low)
            highs.append(high - 1 if path.knows(equal(high, ignored)) else high)
    return (reduce(minimum, lows), reduce(maximum, highs)) if lows else (ZERO, ZERO)


def _origins(x: Value) -> Iterator[tuple[Size | None, Size | None]]:
    """The bounds of each array that the integers of `x` were only moved or chosen from."""
    wanted, graph = {x.wire}, current().graph
    for edge in reversed(graph.edges):
        if len(edge.outputs) == 1 and edge.outputs[0] in wanted:
            copied = _copied(edge)
            if copied and all(graph.wires[wire].datatype.kind == "int" for wire in copied):
                wanted = wanted - set(edge.outputs) | set(copied)
                operands = edge.node.inputs if isinstance(edge.node, Broadcast) else ()
                for step in (step for operand in operands for step in operand.index_map):
                    if isinstance(step, Affine) and step.guard:
                        yield Size.of(int(step.fill)), Size.of(int(step.fill))
    for wire in sorted(wanted):
        yield graph.wires[wire].datatype.low, graph.wires[wire].datatype.high


def _copied(edge: Edge) -> Wires:
    """The inputs whose elements make up the output of `edge`, if it computes nothing."""
    if not isinstance(edge.node, Broadcast):
        return edge.inputs if isinstance(edge.node, Rearrange) and len(edge.inputs) == 1 else ()
    places = {
        op.Identity(): slice(None),
        op.Concatenate(): slice(None),
        op.Gather(): slice(1),
        op.Elementwise("where"): slice(1, None),
    }
    return next((edge.inputs[at] for kind, at in places.items() if kind == edge.node.operator), ())


def _likelihood(
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignore_index: Extent,
    smoothing: float = 0.0,
) -> Value:
    at, target = _class_axis(x), _checked_target(x, target)
    follow_only(positive(x.sizes[at]), "with no classes")
    need_one_dtype(x, weight)
    spread = _class_weights(x, weight) if weight else None
    with current().unsuspecting():
        classes, counts = _counted(target, ignore_index)
        weighted = x * spread if spread else x
        losses = -_at_classes(weighted, classes)
        if smoothing:
            losses = (1 - smoothing) * losses - smoothing * algebra.folded("mean", weighted, [at])
        losses = apply("where", counts, losses, 0.0) if counts else losses
        if reduction != MEAN or not (weight or counts):
            return reduced(losses, reduction)
        shares = algebra.taken(weight, algebra.as_position(classes, x.sizes[at])) if weight else 1.0
        shares = apply("where", counts, shares, 0.0, dtype=x.dtype) if counts else shares
        assert isinstance(shares, Value)
        everything = range(losses.rank)
        return algebra.folded("sum", losses, everything) / algebra.folded("sum", shares, everything)


@operation("nll_loss_nd", layout="contiguous")
def nll_loss(
    input: Value,
    target: Value,
    weight: Value | None = None,
    reduction: int = MEAN,
    ignore_index: Extent = -100,
) -> Value:
    return _likelihood(input, target, weight, reduction, ignore_index)


@operation("cross_entropy_loss", layout="own")
def cross_entropy(
    input: Value,
    target: Value,
    weight: Value | None = None,
    reduction: int = MEAN,
    ignore_index: Extent = -100,
    label_smoothing: float = 0.0,
) -> Value:
    path, at, smoothing = current(), _class_axis(input), max(0.0, plain(label_smoothing))
    need_real(input)
    if smoothing > 1:
        path.fail("`label_smoothing` must be from 0 to 1")
    logs = algebra.softmax(input, [at], log=True)
    if not target.dtype.is_floating_point:
        if input.rank == target.rank == 1 and path.decide(equal(input.sizes[0], target.sizes[0])):
            path.fail("a target of the input's shape must hold probabilities")
        return views.fresh(_likelihood(logs, target, weight, reduction, ignore_index, smoothing))
    need_shape(target, input.dims, "a target of probabilities")
    path.need(at_most(ignore_index, -1), "`ignore_index` cannot be used with probabilities")
    follow_only(positive(*input.sizes), "with probabilities on an empty input")
    spread = _class_weights(input, weight) if weight else None
    with path.unsuspecting():
        if smoothing:
            target = target * (1 - smoothing) + apply("div", smoothing, input.sizes[at])
        terms = logs * target * spread if spread else logs * target
        result = reduced(-algebra.folded("sum", terms, [at]), reduction)
    known = reduction != NONE or target.layout.plain
    return views.fresh(result) if known else laid(result, unknown_layout(path.operation))


@operation("multi_margin_loss", layout="contiguous")
def multi_margin_loss(
    input: Value,
    target: Value,
    p: float = 1,
    margin: float = 1,
    weight: Value | None = None,
    reduction: int = MEAN,
) -> Value:
    need_rank(input, "the input", 0, 1, 2)
    if not input.rank or (input.rank, target.rank) == (2, 0):
        refuse("on a single number")
    if target.dtype != torch.int64:
        current().fail(f"the target must be of torch.int64, not {target.dtype}")
    at, classes = _class_axis(input), _checked_target(input, target)
    current().need(positive(input.sizes[at]), "there must be at least one class")
    if reduction == MEAN:
        follow_only(positive(*input.sizes), "as the mean of no samples")
    need_one_dtype(input, weight)
    if weight:
        _class_weights(input, weight)
    with current().unsuspecting():
        own = movement.with_unit(_at_classes(input, classes), at)
        gaps = apply("relu", input - own + plain(margin))
        others = apply("ne", arange(input.dims[at]), movement.with_unit(classes, at))
        terms = apply("where", others, gaps if plain(p) == 1 else gaps * gaps, 0.0)
        losses = algebra.folded("mean", terms, [at])
        if weight:
            losses = losses * algebra.taken(weight, algebra.as_position(classes, input.sizes[at]))
    return (
        movement.reshaped(losses, target.dims) if reduction == NONE else reduced(losses, reduction)
    )
