"""Distances and similarities between vectors."""

from __future__ import annotations

import math

import torch

from weaves.importer import algebra, movement
from weaves.importer.operations.demands import (
    follow_only,
    need_real,
    plain,
    positive,
    refuse,
)
from weaves.importer.pairing import broadcast, broadcast_dims, matched
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, promoted
from weaves.importer.registry import operation
from weaves.importer.values import Extent, Value


def length(x: Value, at: int, p: float = 2) -> Value:
    """The `p`-norm along axis `at`, if `x` has any axis."""
    places = [at] if x.rank else []
    if p == 2:
        return apply("sqrt", algebra.folded("sum", x * x, places))
    if p == 0:
        return algebra.folded("sum", cast(apply("ne", x, 0), x.dtype), places)
    if p < 0 or math.isinf(p):
        follow_only(positive(*x.sizes[at : at + 1]), "along an empty axis")
    sizes = apply("abs", x)
    if math.isinf(p):
        return algebra.folded("max" if p > 0 else "min", sizes, places)
    if p == 1:
        return algebra.folded("sum", sizes, places)
    return algebra.folded("sum", sizes**p, places) ** (1 / p)


@operation("pairwise_distance", layout="usual")
def pairwise_distance(
    x1: Value, x2: Value, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Value:
    if torch.bool in (x1.dtype, x2.dtype):
        current().fail("booleans cannot be subtracted")
    gaps = x1 - x2 + plain(eps)
    result = length(gaps, gaps.rank - 1, plain(p))
    return movement.with_unit(result, result.rank) if keepdim and gaps.rank else result


@operation("cosine_similarity", layout="usual")
def cosine_similarity(x1: Value, x2: Value, dim: Extent = 1, eps: float = 1e-8) -> Value:
    dtype, dims = promoted(x1, x2), broadcast([x1, x2])
    if not dtype.is_floating_point:
        current().fail(f"it is not implemented for {dtype}")
    if plain(eps) < 0:
        current().fail("`eps` must not be negative")
    a, b = (movement.stretched(cast(x, dtype), dims) for x in (x1, x2))
    at = a.position(dim)
    with current().unsuspecting():
        lengths = apply("maximum", length(a, at), eps) * apply("maximum", length(b, at), eps)
        return algebra.folded("sum", a * b, [at] if dims else []) / lengths


@operation("cdist", layout="contiguous")
def cdist(x1: Value, x2: Value, p: float = 2.0, compute_mode: int | None = None) -> Value:
    """`compute_mode` chooses between ways that differ only in their rounding."""
    path = current()
    if min(x1.rank, x2.rank) < 2:
        path.fail("both inputs must have at least 2 dimensions")
    if plain(p) < 0:
        path.fail("`p` must not be negative")
    need_real(x1)
    need_real(x2)
    if x1.dtype != x2.dtype or x1.dtype.itemsize < 4:
        refuse("on 16-bit or mixed dtypes")
    matched(x1.dims[-1], x2.dims[-1], "the features")
    batch = broadcast_dims([x1.dims[:-2], x2.dims[:-2]])
    with path.unsuspecting():
        gaps = movement.with_unit(x1, x1.rank - 1) - movement.with_unit(x2, x2.rank - 2)
        return movement.resized(length(gaps, gaps.rank - 1, p), (*batch, x1.dims[-2], x2.dims[-2]))
