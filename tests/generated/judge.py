"""The `W-` rules at concrete sizes, by enumeration. It follows the specification, not checker/."""

import itertools
import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tests.generated import ranges
from tests.generated.integers import extents, free_sizes, truth_of, value_of, within
from weaves.spec import nodes
from weaves.spec import operators as op
from weaves.spec.conditions import AllOf, Comparison
from weaves.spec.sizes import Quotient, Size
from weaves.spec.strides import Affine, Merge, Route


class Wire(NamedTuple):
    values: ranges.Values
    shape: tuple

    def stacked(self, axes, at=0):
        return Wire(self.values, self.shape[:at] + axes + self.shape[at:])


class Judge:
    """One walk over a term at `sizes`, which collects the labels of the `broken` rules."""

    def __init__(self, root, sizes):
        self.sizes, self.broken, self.lifts = sizes, set(), ()
        dom, _ = self.walk(root)
        self.feed(self.wires(root.dom), dom, "W-COMPOSE")  # [T-CASES] inputs are typed as `then`
        self.ties(root, (), {})

    def demand(self, holds, *rules):
        if not holds:
            self.broken.update(rules)

    def size(self, size):
        for atom in size.atoms():
            if isinstance(atom, Quotient):
                self.demand(value_of(atom.divisor, self.sizes) != 0, "W-DIVISOR")
        return value_of(size, self.sizes)

    def shape(self, axes):
        for axis in axes:
            self.demand(self.size(axis.size) >= 0, "W-SIZE")
            self.shape(axis.factors)
        return axes

    def extents(self, axes):
        return tuple(max(0, extent) for extent in extents(axes, self.sizes))

    def wires(self, arrays):
        return [Wire(ranges.declared(a.datatype, self.sizes), self.shape(a.shape)) for a in arrays]

    def agree(self, left, right, rule):
        """[T-AXIS] Two shapes."""
        self.demand(len(left) == len(right), rule)
        for a, b in zip(left, right):
            size, other = extents((a, b), self.sizes)
            self.demand(size == other, rule)
            if a.factors and b.factors:
                self.demand(self.in_order(a, b), rule, "W-ORDER")
            elif a.name and b.name:
                self.demand(a.name == b.name or max(size, other) <= 1, rule, "W-AXIS")

    def in_order(self, a, b):
        first, second = self.factor_strides(a), self.factor_strides(b)
        if any(first[name] != second[name] for name in first.keys() & second.keys()):
            return False
        only_first = [first[name] for name in first.keys() - second.keys()]
        only_second = [second[name] for name in second.keys() - first.keys()]
        return not any(mine & theirs for mine in only_first for theirs in only_second)

    def factor_strides(self, axis):
        leaves = axis.leaves()
        sizes, strides = extents(leaves, self.sizes), defaultdict(set)
        for i, leaf in enumerate(leaves):
            if leaf.name and sizes[i] > 1:
                strides[leaf.name].add(math.prod(sizes[i + 1 :]))
        return strides

    def feed(self, given, wanted, rule):
        self.demand(len(given) == len(wanted), rule)
        also = [rule] if rule == "W-CARRY" else []
        for source, sink in zip(given, wanted):
            self.agree(source.shape, sink.shape, rule)
            self.demand(source.values.kind == sink.values.kind, "W-DATATYPE", *also)
            present = all(self.extents(self.lifts + source.shape))  # [T-LIFT] axes of every wire
            if source.values.kind == sink.values.kind and present:
                self.demand(source.values.inside(sink.values), "W-INDEX", *also)

    def walk(self, node):
        """The wires that `node` takes and gives at these sizes."""
        match node:
            case nodes.Broadcast():
                return self.root(node)
            case nodes.Rearrange(dom, picks):
                wires = self.wires(dom)
                return wires, [wires[pick] for pick in picks]
            case nodes.Compose(parts):
                sides = [self.walk(part) for part in parts]
                for (_, given), (wanted, _) in itertools.pairwise(sides):
                    self.feed(given, wanted, "W-COMPOSE")
                return sides[0][0], sides[-1][1]
            case nodes.Product(parts):
                sides = [self.walk(part) for part in parts]
                return [w for dom, _ in sides for w in dom], [w for _, cod in sides for w in cod]
            case nodes.Lift(axes, body):
                outside, self.lifts = self.lifts, self.lifts + self.shape(axes)
                sides, self.lifts = self.walk(body), outside
                return [[wire.stacked(axes) for wire in side] for side in sides]
            case nodes.Block(_, body):
                return self.walk(body)
            case nodes.Declare(body, cod):
                dom, given = self.walk(body)
                self.feed(given, self.wires(cod), "W-OUTPUT")
                return dom, self.wires(cod)
            case nodes.Scan():
                return self.scan(node)
            case nodes.Cases(condition, then, otherwise):
                for size in within(condition, Size):
                    self.size(size)
                return self.walk(then if truth_of(condition, self.sizes) else otherwise)
            case nodes.Require():
                self.demand(truth_of(node.condition, self.sizes), node.rule)
                return [], []
            case nodes.Assume():
                return [], []
            case nodes.Weight(_, array):
                return [], self.wires([array])
        raise AssertionError(f"the judge has no rule for {type(node).__name__}")

    def ties(self, node, repeats, first):
        if isinstance(node, nodes.Weight):
            own = node.array.datatype, extents(repeats + node.array.shape, self.sizes)
            self.demand(first.setdefault(node.key, own) == own, "W-TIE")
        elif isinstance(node, nodes.Scan) and node.fresh:
            repeats += (node.axis,)
        for child in nodes.children(node):
            self.ties(child, repeats, first)

    def scan(self, node):
        axis, (dom, cod) = self.shape((node.axis,)), self.walk(node.body)
        carried = dom[: node.carried]
        self.feed(cod[: node.carried], carried, "W-CARRY")
        return [
            carried + [wire.stacked(axis, node.depth) for wire in side[node.carried :]]
            for side in (dom, cod)
        ]

    def root(self, node):
        degree, given = self.shape(node.degree), []
        for weave in node.outputs:
            self.agree(degree, _tiled(weave), "W-DEGREE")
        for operand in node.inputs:
            reached, values = degree, ranges.declared(operand.datatype, self.sizes)
            for step in operand.index_map:
                self.agree(reached, self.shape(step.dom), "W-DEGREE")
                reached = self.shape(step.cod)
                self.step(step)
                if isinstance(step, Affine) and step.guard:
                    values = ranges.filled(values, step.fill)
            self.agree(reached, _tiled(operand.weave), "W-DEGREE")
            given.append(values)
        taken = [_targets(operand.weave) for operand in node.inputs]
        made = [_targets(weave) for weave in node.outputs]
        self.operator(node.operator, all(self.extents(degree)), given, taken, made)
        taken, made = ([self.extents(shape) for shape in side] for side in (taken, made))
        results = ranges.results(node.operator, given, taken, made, self.sizes)
        cod = [Wire(v, self.shape(weave.axes)) for v, weave in zip(results, node.outputs)]
        return self.wires(node.dom), cod

    def step(self, step):
        match step:
            case Route(dom, cod, picks):
                for axis, pick in zip(cod, picks):
                    if value_of(axis.size, self.sizes) != 1:
                        self.agree(() if pick is None else (dom[pick],), (axis,), "W-BROADCAST")
            case Affine():
                self.demand(_lands_inside(*self.numbers(step)), "W-BOUNDS")
            case Merge(split):
                self.demand(_is_bijection(*self.numbers(split)), "W-MERGE")

    def numbers(self, step):
        rows, guard = (
            tuple(tuple(map(self.size, (*row.strides, row.offset))) for row in rows)
            for rows in (step.rows, step.guard)
        )
        return self.extents(step.dom), self.extents(step.cod), rows, guard

    def operator(self, action, runs, given, taken, made):
        match action:
            case op.Elementwise(function):
                logical = {"where": given[:1], **dict.fromkeys(ranges.LOGIC, given)}
                kinds = {values.kind for values in logical.get(function, [])}
                self.demand(kinds <= {"bool"}, "W-DATATYPE")
                if function in ("floordiv", "mod") and runs and ranges.REALS not in given:
                    self.demand(given[1].low > 0 or given[1].high < 0, "W-DIVISOR")
            case op.Constant(Size() as size):
                self.size(size)
            case op.Contract(labels):
                uses = [use for indices, axes in zip(labels, taken) for use in zip(indices, axes)]
                for (i, a), (j, b) in itertools.combinations(uses, 2):
                    if i == j:
                        self.agree((a,), (b,), "W-WEAVE")
            case op.Reduce("max" | "min") | op.Categorical():
                self.demand(all(self.extents(taken[0])), "W-EMPTY")
            case op.Softmax() | op.Normalize():
                self.agree(taken[0], made[0], "W-WEAVE")
            case op.Concatenate():
                whole, *parts = (value_of(axes[0].size, self.sizes) for axes in made + taken)
                self.demand(whole == sum(parts), "W-WEAVE")
            case op.Gather():
                self.index(given[1], taken[0], runs)
            case op.ScatterAdd():
                self.agree(*taken, "W-WEAVE")
                self.index(given[1], made[0], runs and all(self.extents(taken[1])))
            case op.TopK():
                self.agree(*made, "W-TOPK")
                self.demand(self.extents(made[0]) <= self.extents(taken[0]), "W-TOPK")

    def index(self, values, axes, is_read):
        self.demand(values.kind == "int", "W-DATATYPE")
        if values.kind == "int" and is_read:
            positions = ranges.Values("int", 0, self.extents(axes)[0] - 1)
            self.demand(values.inside(positions), "W-INDEX")


def _targets(weave):
    return tuple(weave.axes[i] for i in weave.targets)


def _tiled(weave):
    return tuple(axis for i, axis in enumerate(weave.axes) if i not in weave.targets)


def _images(dom, rows):
    """One column for each coordinate of `dom`, and one line for each row."""
    count = math.prod(dom)
    points = np.vstack([np.indices(dom).reshape(len(dom), count), np.ones((1, count))])
    return np.array(rows, dtype=int).reshape(len(rows), len(dom) + 1) @ points.astype(int)


@lru_cache(maxsize=4096)
def _lands_inside(dom, cod, rows, guard):
    read = _images(dom, rows)[:, (_images(dom, guard) >= 0).all(axis=0)]
    return bool(((read >= 0) & (read < np.array(cod, dtype=int)[:, None])).all())


@lru_cache(maxsize=4096)
def _is_bijection(dom, cod, rows, guard):
    if math.prod(dom) != math.prod(cod) or not _lands_inside(dom, cod, rows, guard):
        return False
    return len(set(map(tuple, _images(dom, rows).T.tolist()))) == math.prod(dom)


def _assumed(node, sizes=None):
    """The conditions of the assumptions reached at `sizes`, or else of those always reached."""
    if isinstance(node, nodes.Assume):
        yield node.condition
    elif not isinstance(node, nodes.Cases):
        for child in nodes.children(node):
            yield from _assumed(child, sizes)
    elif sizes is not None:
        yield from _assumed(node.then if truth_of(node.condition, sizes) else node.otherwise, sizes)


class Domain:
    """[T-ASSUME] The sizes that a term is meant for. Python itself reads the texts in `assume`."""

    def __init__(self, node, assume):
        self.node, self.assume, self.variables = node, assume, free_sizes(node)
        always = [c.parts if isinstance(c, AllOf) else (c,) for c in _assumed(node)]
        always = set(itertools.chain(*always))
        self.least = [
            int(f"{var.name} >= 0" not in assume and Comparison(Size.of(var), ">=") not in always)
            for var in self.variables
        ]

    def __contains__(self, sizes):
        named = {var.name: value for var, value in sizes.items()}
        return (
            all(sizes[var] >= least for var, least in zip(self.variables, self.least))
            and all(eval(text, {}, named) for text in self.assume)
            and all(truth_of(condition, sizes) for condition in _assumed(self.node, sizes))
        )

    def up_to(self, largest, total=math.inf):
        """The members with no size above `largest` and no sum above `total`, smallest first."""
        points = itertools.product(*(range(least, largest + 1) for least in self.least))
        ordered = sorted((point for point in points if sum(point) <= total), key=sum)
        return (sizes for p in ordered if (sizes := dict(zip(self.variables, p))) in self)


def broken_rules(node, sizes):
    return Judge(node, sizes).broken
