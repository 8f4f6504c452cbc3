"""What a term holds, read off the term itself and not off the moves that made it."""

import math
import typing

from tests.generated.integers import value_of, within
from weaves.spec import nodes
from weaves.spec import operators as op
from weaves.spec.arrays import Axis, Datatype, Machine
from weaves.spec.sizes import ONE, ZERO, Extremum, Quotient
from weaves.spec.strides import Affine, Merge, Route, Step, row_major


def _strides(step):
    return [stride for row in step.rows for stride in row.strides]


def _is_row_major(split):
    counts = tuple(len(list(row.used())) for row in split.rows)
    return sum(counts) == len(split.dom) and split == row_major(split.dom, split.cod, counts)


def _holds(inner):
    return lambda node: any(True for child in nodes.children(node) for _ in within(child, inner))


def _size_has(kind):
    return lambda axis: any(isinstance(atom, kind) for atom in axis.size.atoms())


def _is_tied(root):
    def keys(node):
        own = [node.key] if isinstance(node, nodes.Weight) else []
        return own + [key for child in nodes.children(node) for key in keys(child)]

    return len(set(keys(root))) < len(keys(root))


def _stretches(route):
    pairs = zip(route.cod, route.picks)
    return any(a.size == ONE and i is not None and route.dom[i].size != ONE for a, i in pairs)


CLASSES = [*typing.get_args(nodes.Node), *typing.get_args(op.Operator), *typing.get_args(Step)]
NESTING = (nodes.Lift, nodes.Scan, nodes.Cases)
FEATURES = {
    **{kind.__name__: (kind, lambda _: True) for kind in CLASSES},
    **{name: (op.Elementwise, op.Elementwise(name).__eq__) for name in op.FUNCTIONS},
    **{f"fold {f}": (op.Reduce, op.Reduce(f).__eq__) for f in ("sum", "prod", "max", "min")},
    **{f"cast to {k}": (op.Cast, op.Cast(k).__eq__) for k in ("bool", "int", "real")},
    **{f"{law} noise": (op.Noise, op.Noise(law).__eq__) for law in ("normal", "uniform")},
    **{m: (Datatype, Datatype("real", machine=m).__eq__) for m in typing.get_args(Machine)},
    **{f"{b.__name__} in {a.__name__}": (a, _holds(b)) for a in NESTING for b in NESTING},
    **{f"noise in {a.__name__}": (a, _holds(op.Stochastic)) for a in NESTING},
    **{f"weight in {a.__name__}": (a, _holds(nodes.Weight)) for a in NESTING},
    "log softmax": (op.Softmax, lambda action: action.log),
    "RMS norm": (op.Normalize, lambda action: not action.centre),
    "three factors": (op.Contract, lambda action: len(action.labels) > 2),
    "negative stride": (Affine, lambda step: any((s.constant or 0) < 0 for s in _strides(step))),
    "symbolic stride": (Affine, lambda step: any(s.variables for s in _strides(step))),
    "zero stride": (
        Affine,
        lambda step: any(set(c) == {ZERO} for c in zip(*(row.strides for row in step.rows))),
    ),
    "guard": (Affine, lambda step: step.guard),
    "infinite fill": (Affine, lambda step: step.guard and math.isinf(step.fill)),
    "merge that is not row-major": (Merge, lambda step: not _is_row_major(step.split)),
    "stretching route": (Route, _stretches),
    "route that picks nothing": (Route, lambda step: None in step.picks),
    "diagonal": (
        Route,
        lambda step: len(set(step.picks) - {None}) < sum(p is not None for p in step.picks),
    ),
    "chain": (nodes.Operand, lambda operand: len(operand.index_map) > 2),
    "interleaved weave": (
        nodes.Weave,
        lambda w: any(i < t < j for t in w.targets for i in w.tiles for j in w.tiles),
    ),
    "targets out of order": (nodes.Weave, lambda w: list(w.targets) != sorted(w.targets)),
    "merged axis": (Axis, lambda axis: axis.factors),
    "leading axes": (Axis, lambda axis: axis.is_ellipsis),
    "quotient": (Axis, _size_has(Quotient)),
    "extremum": (Axis, _size_has(Extremum)),
    "bounded integers": (Datatype, lambda datatype: datatype.low and datatype.high),
    "buffer": (nodes.Weight, lambda weight: not weight.trainable),
    "repeated weight": (nodes.Weight, lambda weight: "*" in weight.key.name),
    "symbolic repetition": (nodes.Scan, lambda scan: scan.fresh and scan.axis.size.variables),
    "scan below the first axis": (nodes.Scan, lambda scan: scan.depth),
    "branches of different types": (nodes.Cases, lambda node: node.cod != node.otherwise.cod),
    "copy": (nodes.Rearrange, lambda node: len(set(node.picks)) < len(node.picks)),
    "delete": (nodes.Rearrange, lambda node: len(set(node.picks)) < len(node.dom)),
}
EVERYTHING = {*FEATURES, "tied weights", "empty axis", "stated assumption"}


def features_of(sample):
    parts = list(within(sample.node, object))
    found = {
        name
        for name, (kind, test) in FEATURES.items()
        if any(test(part) for part in parts if isinstance(part, kind))
    }
    sizes = [value_of(part.size, sample.sizes) for part in parts if isinstance(part, Axis)]
    others = {
        "tied weights": _is_tied(sample.node),
        "empty axis": 0 in sizes,
        "stated assumption": sample.assume,
    }
    return found | {name for name, present in others.items() if present}
