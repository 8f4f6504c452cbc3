"""Reductions, including those made of more than one root."""

from __future__ import annotations

from weaves.spec import operators as op
from weaves.spec import roots
from weaves.spec.arrays import Array, volume
from weaves.spec.errors import BadTerm, suggestion
from weaves.spec.hypergraph import GraphBuilder, Wires, wired
from weaves.spec.nodes import Node

_PRIMITIVE = {
    "sum": op.Reduce("sum"),
    "mean": op.Reduce("sum"),
    "prod": op.Reduce("prod"),
    "max": op.Reduce("max"),
    "min": op.Reduce("min"),
    "any": op.Reduce("sum"),
    "all": op.Reduce("sum"),
}
FOLDS = tuple(_PRIMITIVE)


def folding(fold: str, array: Array, targets: tuple[int, ...]) -> Node:
    """`any` and `all` count, so that unlike `max` and `min` they accept an empty axis."""
    if fold not in FOLDS:
        raise BadTerm(f"unknown reduction `{fold}`{suggestion(str(fold), FOLDS)}")
    count = volume(tuple(array.shape[i] for i in targets))

    def build(graph: GraphBuilder, wires: Wires) -> Wires:
        (x,) = wires
        if fold in ("any", "all"):
            x = graph.apply(lambda x: roots.pointwise(op.Cast("bool"), x), x)
        x = graph.apply(lambda x: roots.along(_PRIMITIVE[fold], x, targets), x)
        if fold == "any":
            x = graph.apply(lambda x: roots.pointwise(op.Cast("bool"), x), x)
        elif fold in ("mean", "all"):
            last = roots.function("div" if fold == "mean" else "eq")
            x = graph.apply(last, x, graph.apply(lambda: roots.constant(count)))
        return (x,)

    return wired((array,), build)
