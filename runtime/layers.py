"""Fusion of a linear map with its bias, and of a norm with its weight and bias."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from weaves.runtime.lowering import Site, linear_operands, lower_linear, lower_normalize
from weaves.runtime.source import Writer
from weaves.runtime.trail import Fused, Trail, added_along, operands, root_of
from weaves.runtime.values import Value
from weaves.spec import operators as op
from weaves.spec.hypergraph import Edge


def fuse_linear(writer: Writer, edges: Sequence[Edge], values: Mapping[int, Value]) -> Fused | None:
    site = Site(writer, root_of(edges[0]))
    if not isinstance(site.root.operator, op.Contract):
        return None
    if not (pair := linear_operands(site, operands(writer, edges[0], values))):
        return None
    x, weight = pair
    trail = Trail(writer, edges, values, x.shape).start(site.tiles(x, weight))
    if not (bias := added_along(trail, site.tiles(weight))):
        return None
    return trail.finish("linear", lower_linear(site, x, weight, bias))


def fuse_norm(writer: Writer, edges: Sequence[Edge], values: Mapping[int, Value]) -> Fused | None:
    site = Site(writer, root_of(edges[0]))
    if not isinstance(norm := site.root.operator, op.Normalize):
        return None
    (x,) = operands(writer, edges[0], values)
    targets = site.targets(x)
    trail = Trail(writer, edges, values, x.shape).start(site.tiles(x) + targets)
    weight, bias = added_along(trail, targets, "mul"), added_along(trail, targets)
    if not (weight or bias):
        return None
    title = "layer norm" if norm.centre else "RMS norm"
    return trail.finish(title, lower_normalize(site, norm, x, weight, bias))
