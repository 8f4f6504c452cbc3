"""Losses that compare tensors element by element, or vector by vector.

Some are registered under their wrappers in Python, which would fork to compare the shapes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from weaves.importer import algebra, movement, pointwise
from weaves.importer.operations.demands import (
    follow_only,
    need_one_dtype,
    need_rank,
    need_real,
    need_shape,
    plain,
    refuse,
)
from weaves.importer.operations.demands import positive as nonempty
from weaves.importer.operations.distances import pairwise_distance
from weaves.importer.pairing import broadcast, stretches_to
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast
from weaves.importer.registry import operation, probe
from weaves.importer.values import Value
from weaves.spec.conditions import all_of, any_of, equal

NONE, MEAN, SUM = range(3)
"""PyTorch's numbers for the reductions."""
_LEAST_LOG = -100.0
_COSINE_EPSILON = 1e-12


def reduced(losses: Value, reduction: int) -> Value:
    if reduction == NONE:
        return losses
    return algebra.folded("mean" if reduction == MEAN else "sum", losses, range(losses.rank))


def _named(reduction: str, size_average: bool | None = None, reduce: bool | None = None) -> int:
    if size_average is not None or reduce is not None:
        return NONE if reduce is False else SUM if size_average is False else MEAN
    names = {"none": NONE, "mean": MEAN, "elementwise_mean": MEAN, "sum": SUM}
    return names[reduction] if reduction in names else current().fail(f"no reduction `{reduction}`")


def _gaps(real: Callable[..., Any], input: Value, target: Value, **options: Any) -> Value:
    """`input - target`, in the dtype that `real` gives for them."""
    dtype = probe(real, input, target, **options)
    if not dtype.is_floating_point:
        refuse("on integers")
    return cast(input, dtype) - cast(target, dtype)


def _weighted(losses: Value, input: Value, weight: Value | None, reduction: int) -> Value:
    """Their mean divides by the sum of the weights."""
    if not weight:
        return reduced(losses, reduction)
    need_shape(weight, input.dims, "the weight")
    if reduction == MEAN:
        return reduced(losses * weight, SUM) / reduced(cast(weight, losses.dtype), SUM)
    return reduced(losses * weight, reduction)


def _follow_weights(input: Value, target: Value, weight: Value | None) -> None:
    if weight and not (
        input.dtype == target.dtype == weight.dtype and input.dtype.is_floating_point
    ):
        refuse("with weights on these dtypes")


@operation("python.mse_loss", layout="usual")
def mse_loss(
    input: Value,
    target: Value,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Value | None = None,
) -> Value:
    _follow_weights(input, target, weight)
    gaps = _gaps(functional.mse_loss, input, target)
    return _weighted(gaps * gaps, input, weight, _named(reduction, size_average, reduce))


@operation("python.l1_loss", layout="usual")
def l1_loss(
    input: Value,
    target: Value,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Value | None = None,
) -> Value:
    _follow_weights(input, target, weight)
    how = _named(reduction, size_average, reduce)
    gaps = _gaps(functional.l1_loss, input, target, reduction=("none", "mean", "sum")[how])
    return _weighted(apply("abs", gaps), input, weight, how)


def _huber(gaps: Value, delta: float) -> Value:
    size = apply("abs", gaps)
    return apply("where", size < delta, 0.5 * gaps * gaps, delta * (size - 0.5 * delta))


@operation("python.smooth_l1_loss", layout="usual")
def smooth_l1_loss(
    input: Value,
    target: Value,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Value:
    if plain(beta) == 0:
        return l1_loss(input, target, size_average, reduce, reduction)
    gaps = _gaps(functional.smooth_l1_loss, input, target, beta=beta)
    return reduced(_huber(gaps, beta) / beta, _named(reduction, size_average, reduce))


@operation("python.huber_loss", layout="usual")
def huber_loss(
    input: Value,
    target: Value,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Value | None = None,
) -> Value:
    losses = _huber(_gaps(functional.huber_loss, input, target, delta=plain(delta)), delta)
    if weight:
        need_shape(weight, input.dims, "the weight")
    return reduced(losses * weight if weight else losses, _named(reduction))


def _times(losses: Value, weight: Value | None, name: str = "the weight") -> Value:
    """`losses.mul_(weight)`."""
    if not weight:
        return losses
    stretches_to(weight.dims, losses.dims, name)
    with current().unsuspecting():
        return apply("mul", losses, weight, dtype=losses.dtype).with_dims(losses.dims)


@operation("python.binary_cross_entropy", layout="usual")
def binary_cross_entropy(
    input: Value,
    target: Value,
    weight: Value | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Value:
    need_shape(target, input.dims, "the target")
    need_one_dtype(input, target)
    need_real(input)
    current().shared.granted["`binary_cross_entropy` is given values from 0 to 1"] = None
    with current().unsuspecting():
        yes, no = (apply("maximum", apply("log", x), _LEAST_LOG) for x in (input, 1 - input))
        losses = (target - 1) * no - target * yes
    return reduced(_times(losses, weight), _named(reduction, size_average, reduce))


@operation("python.binary_cross_entropy_with_logits", layout="usual")
def binary_cross_entropy_with_logits(
    input: Value,
    target: Value,
    weight: Value | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Value | None = None,
) -> Value:
    need_shape(target, input.dims, "the target")
    dtype = probe(functional.binary_cross_entropy_with_logits, input, target)
    surprise = _softplus(-input)
    if pos_weight:
        stretches_to(pos_weight.dims, input.dims, "`pos_weight`")
    with current().unsuspecting():
        surprise = surprise * ((pos_weight - 1) * target + 1) if pos_weight else surprise
        losses = cast((1 - target) * input + surprise, dtype)
    return reduced(_times(losses, weight), _named(reduction, size_average, reduce))


def _softplus(x: Value) -> Value:
    return apply("relu", x) + apply("log1p", apply("exp", -apply("abs", x)))


@operation("kl_div", layout="usual")
def kl_div(
    input: Value, target: Value, reduction: int = MEAN, *, log_target: bool = False
) -> Value:
    need_real(input)
    need_real(target)
    broadcast([input, target])
    with current().unsuspecting():
        if log_target:
            return reduced(apply("exp", target) * (target - input), reduction)
        own = apply("where", apply("eq", target, 0), 0.0, target * apply("log", target))
        return reduced(own - target * input, reduction)


@operation("poisson_nll_loss", layout="usual")
def poisson_nll_loss(
    input: Value, target: Value, log_input: bool, full: bool, eps: float, reduction: int
) -> Value:
    probe(torch.poisson_nll_loss, input, target, log_input, full, eps, reduction)
    broadcast([input, target])
    with current().unsuspecting():
        if log_input:
            losses = apply("exp", input) - target * input
        else:
            losses = input - target * apply("log", input + plain(eps))
        if full:
            stirling = target * (apply("log", target) - 1) + apply("log", 2 * math.pi * target) / 2
            losses = cast(losses + apply("where", target > 1, stirling, 0.0), losses.dtype)
    return reduced(losses, reduction)


@operation("soft_margin_loss", layout="usual")
def soft_margin_loss(input: Value, target: Value, reduction: int = MEAN) -> Value:
    need_real(input)
    return reduced(_softplus(_times(-input, target, "the target")), reduction)


@operation("margin_ranking_loss", layout="usual")
def margin_ranking_loss(
    input1: Value, input2: Value, target: Value, margin: float = 0.0, reduction: int = MEAN
) -> Value:
    dtype = probe(torch.margin_ranking_loss, input1, input2, target, margin, reduction)
    losses = apply("relu", plain(margin) - target * (input1 - input2))
    return reduced(cast(losses, dtype), reduction)


@operation("hinge_embedding_loss", layout="usual")
def hinge_embedding_loss(
    input: Value, target: Value, margin: float = 1.0, reduction: int = MEAN
) -> Value:
    dtype = probe(torch.hinge_embedding_loss, input, target, margin, reduction)
    broadcast([input, target])
    with current().unsuspecting():
        apart = apply("where", apply("ne", target, 1), apply("relu", plain(margin) - input), 0.0)
        losses = apart + apply("where", apply("ne", target, -1), input, 0.0)
    return reduced(cast(losses, dtype), reduction)


@operation("cosine_embedding_loss", layout="usual")
def cosine_embedding_loss(
    input1: Value, input2: Value, target: Value, margin: float = 0.0, reduction: int = MEAN
) -> Value:
    need_rank(target, "the target", 0, 1)
    for x in (input1, input2):
        need_rank(x, "each input", target.rank + 1)
    if not all(x.dtype.is_floating_point or x.dtype == torch.int64 for x in (input1, input2)):
        refuse("on narrow integers or booleans")
    a, b = input1, input2
    dot, left, right = (algebra.folded("sum", x, [target.rank]) for x in (a * b, a * a, b * b))
    broadcast([dot, target])
    with current().unsuspecting():
        cosine = dot / apply("sqrt", (left + _COSINE_EPSILON) * (right + _COSINE_EPSILON))
        apart = apply("where", apply("eq", target, -1), apply("relu", cosine - plain(margin)), 0.0)
        return reduced(apply("where", apply("eq", target, 1), 1 - cosine, apart), reduction)


@operation("triplet_margin_loss", layout="usual")
def triplet_margin_loss(
    anchor: Value,
    positive: Value,
    negative: Value,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = MEAN,
) -> Value:
    for x in (positive, negative):
        need_rank(x, "each input", anchor.rank)
    near, far = (pairwise_distance(anchor, x, p, eps) for x in (positive, negative))
    if swap:
        far = apply("minimum", far, pairwise_distance(positive, negative, p, eps))
    return reduced(apply("relu", near - far + plain(margin)), reduction)


@operation("python.gaussian_nll_loss", layout="usual")
def gaussian_nll_loss(
    input: Value,
    target: Value,
    var: Value | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Value:
    """Its wrapper raises on a negative variance, which no signature can rule out."""
    path = current()
    if not isinstance(var, Value):
        if plain(var) < 0:
            path.fail("the variance must not be negative")
        var = pointwise.full(input.dims, var, input.dtype)
    if not all(x.dtype.is_floating_point for x in (input, target, var)):
        refuse("on integers")
    path.shared.granted["`gaussian_nll_loss` is given no negative variance"] = None
    if var.rank == input.rank - 1:
        need_shape(var, input.dims[:-1], "the variance")
        var = movement.with_unit(var, var.rank)
    else:
        need_rank(var, "the variance", input.rank)
        follow_only(nonempty(*var.sizes), "with an empty variance")
        stretches_to(var.dims, input.dims, "the variance")
        same = list(map(equal, var.sizes, input.sizes))
        at_most_one = all_of(*(any_of(*pair) for pair in itertools.combinations(same, 2)))
        path.need(at_most_one, f"the variance {var} may stretch to {input} along one axis only")
    gaps, var = input - target, apply("maximum", var, plain(eps))
    with path.unsuspecting():
        losses = (apply("log", var) + gaps * gaps / var + full * math.log(2 * math.pi)) / 2
    return reduced(losses, _named(reduction))
