"""Random damage to a well-formed term. Some of it is harmless, and the judge says which."""

import random
from dataclasses import replace
from fractions import Fraction

from tests.generated.integers import fields_of, free_sizes
from tests.generated.judge import Domain
from tests.generated.sampling import well_formed_term
from tests.generated.terms import Sample
from weaves.spec import nodes
from weaves.spec import operators as op
from weaves.spec.arrays import BOOL, INT, REAL, UNIT, Array, Axis, Datatype
from weaves.spec.conditions import at_least, equal, negation, unequal
from weaves.spec.errors import BadTerm
from weaves.spec.expressions import parse_condition
from weaves.spec.sizes import ONE, ZERO, Size, Var, maximum, minimum
from weaves.spec.strides import Affine, Merge, Route, Row


def _places(value, kind, path=()):
    if isinstance(value, kind):
        yield path, value
    for key, part in fields_of(value):
        yield from _places(part, kind, (*path, key))


def _with_parts(value, parts):
    if type(value) is tuple:
        return tuple(parts.get(i, part) for i, part in enumerate(value))
    rebuilt = replace(value, **parts)
    if isinstance(rebuilt, Axis) and rebuilt.factors:  # [T-AXIS] factors multiply to the size
        return replace(rebuilt, size=Axis.merged(rebuilt.factors).size)
    return rebuilt


def _put(value, path, new):
    if not path:
        return new
    return _with_parts(value, {path[0]: _put(dict(fields_of(value))[path[0]], path[1:], new)})


def _put_everywhere(value, old, new):
    if type(value) is type(old) and value == old:
        return new
    parts = {key: (part, _put_everywhere(part, old, new)) for key, part in fields_of(value)}
    changed = {key: after for key, (before, after) in parts.items() if after is not before}
    return _with_parts(value, changed) if changed else value


class Vandal:
    """Each public method is one kind of damage, and gives the damaged term."""

    def __init__(self, rng, node):
        self.rng, self.node = rng, node
        self.variables = [Size.of(var) for var in free_sizes(node)] or [Size.of(Var("n"))]

    def _all(self, kind):
        return [value for _, value in _places(self.node, kind)]

    def _one(self, kind, change, suits=lambda value: True):
        path, value = self.rng.choice([p for p in _places(self.node, kind) if suits(p[1])])
        return _put(self.node, path, change(value))

    def _every(self, kind, change, suits=lambda value: True):
        old = self.rng.choice(list(dict.fromkeys(filter(suits, self._all(kind)))))
        return _put_everywhere(self.node, old, change(old))

    def _off(self, size):
        """Another size: often equal to `size` at the smallest sizes, so that the fault is rare."""
        n, m = self.rng.choice(self.variables), self.rng.choice(self.variables)
        plain = (size + 1, size - 1, size + 1, size - 1, -size, 2 * size, n, ZERO, size // 2)
        subtle = (size + n // 3, size - n // 4, size * m, size + n - m, size + (n + 1) % 2)
        clipped = (minimum(size, 3), maximum(size, 2), size + (n * m) // 6, size + 1 // (n - 2))
        return self.rng.choice(plain + subtle + clipped)

    def _position(self, items):
        return self.rng.choice(range(len(items)))

    def _swapped(self, items):
        items = list(items)
        i = self._position(items)
        j = self.rng.choice([j for j in range(len(items)) if j != i])
        items[i], items[j] = items[j], items[i]
        return tuple(items)

    def _without_one(self, items):
        i = self._position(items)
        return items[:i] + items[i + 1 :]

    def _resized(self, axis):
        is_free = axis.name in axis.size.variables
        return Axis(self._off(axis.size), None if is_free else axis.name)

    def one_size(self):
        return self._one(Axis, lambda axis: Axis(self._off(axis.size)))

    def size_throughout(self):
        return self._every(Axis, self._resized)

    def unclipped_size(self):
        def unclipped(axis):
            atom = axis.size.atom
            return replace(axis, size=self.rng.choice((atom.left, atom.right)))

        return self._every(
            Axis, unclipped, lambda a: hasattr(a.size.atom, "largest") and not a.factors
        )

    def other_axis(self):
        return self._one(Axis, lambda _: self.rng.choice([UNIT, *self._all(Axis)]))

    def renamed_axis(self):
        return self._one(Axis, lambda axis: replace(axis, name=Var("other")), lambda a: a.name)

    def swapped_axes(self):
        if self.rng.random() < 0.5:
            return self._one(Array, lambda a: replace(a, shape=self._swapped(a.shape)))
        return self._one(nodes.Weave, lambda w: replace(w, axes=self._swapped(w.axes)))

    def swapped_factors(self):
        return self._one(
            Axis, lambda a: replace(a, factors=self._swapped(a.factors)), lambda a: a.factors
        )

    def _restrided(self, row):
        i = self._position(row.strides)
        return _put(row, ("strides", i), self._off(row.strides[i]))

    def stride(self):
        return self._one(Row, self._restrided)

    def offset(self):
        return self._one(Row, lambda row: replace(row, offset=self._off(row.offset)))

    def dropped_guard(self):
        return self._one(
            Affine, lambda s: replace(s, guard=self._without_one(s.guard)), lambda s: s.guard
        )

    def fill(self):
        value = self.rng.choice((Fraction(-1), Fraction(3), Fraction(1, 2)))
        return self._one(Affine, lambda step: replace(step, fill=value), lambda step: step.guard)

    def merge(self):
        def crooked(merge):
            j = self._position(merge.split.rows)
            row = merge.split.rows[j]
            mixed = self.rng.random() < 0.5
            row = (
                replace(row, strides=self._swapped(row.strides)) if mixed else self._restrided(row)
            )
            return _put(merge, ("split", "rows", j), row)

        return self._one(Merge, crooked)

    def route(self):
        def rerouted(route):
            pick = self.rng.choice([None, *range(len(route.dom)), *range(len(route.dom))])
            return _put(route, ("picks", self._position(route.picks)), pick)

        return self._one(Route, rerouted, lambda route: route.picks)

    def wiring(self):
        def rewired(node):
            pick = self._position(node.dom)
            return _put(node, ("picks", self._position(node.picks)), pick)

        return self._one(nodes.Rearrange, rewired, lambda node: node.picks and len(node.dom) > 1)

    def dropped_part(self):
        return self._one(nodes.Compose, lambda node: nodes.Compose(self._without_one(node.parts)))

    def kind(self):
        return self._one(Datatype, lambda _: self.rng.choice((REAL, INT, BOOL)))

    def bounds(self):
        def rebounded(datatype):
            side = self.rng.choice(("low", "high", "high"))
            bound = getattr(datatype, side)
            return replace(
                datatype, **{side: self._off(bound or ONE) if self.rng.random() < 0.85 else None}
            )

        where = self.rng.choice((self._one, self._every, self._every))
        return where(Datatype, rebounded, lambda datatype: datatype.kind == "int")

    def constant(self):
        def sized(constant):
            return isinstance(constant.value, Size)

        return self._one(op.Constant, lambda c: op.Constant(self._off(c.value)), sized)

    def function(self):
        def another(action):
            arity = op.FUNCTIONS[action.function].arity
            names = "not neg abs relu sign and add sub mul mod floordiv minimum maximum".split()
            fitting = [name for name in names if op.FUNCTIONS[name].arity == arity]
            return op.Elementwise(self.rng.choice(fitting))

        return self._one(op.Elementwise, another)

    def fold(self):
        return self._one(op.Reduce, lambda _: op.Reduce(self.rng.choice(("max", "min", "sum"))))

    def labels(self):
        def relabelled(contract):
            last = max(max(labels, default=0) for labels in contract.labels)
            return op.Contract(tuple(tuple(min(i, last - 1) for i in x) for x in contract.labels))

        return self._one(op.Contract, relabelled, lambda c: any(1 in labels for labels in c.labels))

    def _target(self, kind, resize):
        """The target axis of the outputs of a root of `kind`, changed throughout."""
        root = self.rng.choice(
            [b for b in self._all(nodes.Broadcast) if isinstance(b.operator, kind)]
        )
        axis = self.rng.choice(root.outputs[0].target_shape)
        return _put_everywhere(self.node, axis, Axis(resize(axis.size)))

    def output_length(self):
        return self._target(op.Concatenate | op.ScatterAdd, self._off)

    def greedy_top_k(self):
        return self._target(
            op.TopK, lambda size: size + self.rng.choice((1, self.variables[0] // 3))
        )

    def condition(self):
        def changed(node):
            n, bound = self.rng.choice(self.variables), self.rng.randint(1, 4)
            others = (negation(node.condition), at_least(n, bound), unequal(n, bound))
            return replace(node, condition=self.rng.choice((*others, equal(2 // (n - bound), 0))))

        return self._one(nodes.Cases | nodes.Require | nodes.Assume, changed)

    def dropped_assumption(self):
        return self._one(nodes.Assume, lambda _: nodes.Product(()))

    def signature(self):
        def misdeclared(node):
            i = self._position(node.cod)
            j = self._position(node.cod[i].shape)
            return _put(node, ("cod", i, "shape", j), Axis(self._off(node.cod[i].shape[j].size)))

        return self._one(nodes.Declare, misdeclared, lambda node: all(a.shape for a in node.cod))

    def carry(self):
        def miscarried(scan):
            picks = self._swapped(range(len(scan.body.cod)))
            return replace(
                scan, body=nodes.Compose((scan.body, nodes.Rearrange(scan.body.cod, picks)))
            )

        return self._one(nodes.Scan, miscarried, lambda scan: scan.carried)

    def tie(self):
        keys = list(dict.fromkeys(weight.key for weight in self._all(nodes.Weight)))
        old = self.rng.choice(keys)
        alike = [key for key in keys if key != old and key.name.count("*") == old.name.count("*")]
        return _put_everywhere(self.node, old, self.rng.choice(alike))


KINDS = [name for name in vars(Vandal) if not name.startswith("_")] + ["assumptions"]


def _damaged(rng, kind, sample):
    if kind != "assumptions":
        return getattr(Vandal(rng, sample.node), kind)(), sample.assume
    if sample.assume:
        return sample.node, ()
    names = [var.name for var in sample.sizes]
    unambiguous = [name for name in names if name in ("n", "m", "k") and names.count(name) == 1]
    return sample.node, (f"{rng.choice(unambiguous)} >= 0",)


def damaged_term(seed):
    """The kind of damage done, and a term that has it and whose assumptions can still be met."""
    rng = random.Random(seed)
    kind = rng.choice(KINDS)
    while True:
        sample = well_formed_term(rng.getrandbits(32))
        try:
            node, assume = _damaged(rng, kind, sample)
        except (IndexError, BadTerm):  # the term has no such part, or it is no term any more
            continue
        named = {var for text in assume for var in free_sizes(parse_condition(text))}
        if (node, assume) != (sample.node, sample.assume) and named <= set(free_sizes(node)):
            if any(True for _ in Domain(node, assume).up_to(4)):
                return kind, Sample(f"damaged_term({seed})", node, assume, {})
