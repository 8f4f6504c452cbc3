"""Moves that add one operator to a draft, under random weaves and index maps."""

import math
from dataclasses import replace
from fractions import Fraction

from tests.generated.draft import EXACT, FRESH, ROUNDED, Read
from tests.generated.index_maps import chain_from, chain_into
from tests.generated.world import insist
from weaves.spec import operators as op
from weaves.spec.arrays import BOOL, INT, REAL, Array, Axis, Datatype
from weaves.spec.conditions import at_least
from weaves.spec.nodes import Broadcast, Operand, Weave
from weaves.spec.sizes import ONE, Size, minimum, total

STEPS = "sign floor ceil round floordiv mod eq ne lt le gt ge".split()
STEEP = "exp expm1 sinh cosh sin cos tan".split()
PARTIAL = "log log1p sqrt rsqrt asin acos div pow atan2".split()
MACHINES = ("bfloat16", "float16", "float32", "float64")


def any_datatype(world):
    if world.chance(0.7):
        return REAL
    bounded = Datatype("int", Size.of(-2), world.variable())
    return world.rng.choice((BOOL, BOOL, INT, bounded, Datatype.below(world.positive() + 1)))


def leading(draft, wire, *ranks, plain=0.65):
    """`wire` as a first operand with one of `ranks` targets: its read, its targets, the degree."""
    rank = draft.rng.choice(ranks)
    insist(rank <= len(wire.shape))
    weave = Weave(wire.shape, tuple(draft.rng.sample(range(len(wire.shape)), rank)))
    length = 0 if draft.world.chance(plain) else draft.rng.choice((1, 1, 1, 2, 3))
    steps, degree = chain_into(draft.world, weave.tiled_shape, length)
    insist(draft.world.affordable(degree + weave.target_shape))
    return Read(wire, weave.targets, steps), weave.target_shape, degree


def further(draft, degree, targets=(), datatype=REAL, quality=ROUNDED, exactly=False):
    """Another operand at `degree`. One that is `exactly` of its datatype has no fill."""
    steps, tiles = chain_from(draft.world, degree)
    weave = draft.weave(tiles, targets)
    if not exactly:
        return Read(draft.obtain(weave.axes, datatype, quality), weave.targets, steps)
    insist(not any(getattr(step, "guard", ()) for step in steps))
    return Read(draft.source(Array(datatype, weave.axes)), weave.targets, steps)


def seen(read):
    return Operand(read.wire.datatype, Weave(read.wire.shape), read.index_map).seen.datatype


def reindex(draft):
    read, _, degree = leading(draft, draft.pick(), 0, plain=0.03)
    draft.root(op.Identity(), degree, [read], FRESH)


def elementwise(draft, function):
    world, (arity, family) = draft.world, op.FUNCTIONS[function]
    if function in PARTIAL and (world.tame or world.chance(0.5)):
        return _inside_domain(draft, function)
    quality = FRESH if function in PARTIAL else EXACT if function in STEPS else ROUNDED
    if family in ("logic", "choice"):
        wire = draft.pick(lambda w: w.quality >= EXACT)
        if wire.kind != "bool":
            wire = draft.pointwise("gt", wire, Fraction(1, 16), quality=EXACT)
    else:
        wire = draft.pick(lambda w: w.quality >= quality)
    read, _, degree = leading(draft, draft.bounded(wire) if function in STEEP else wire, 0)
    reads = [read]
    for _ in range(arity - 1):
        datatype = BOOL if family == "logic" else any_datatype(world)
        if function in ("floordiv", "mod") and seen(read).kind != "real" and world.chance(0.8):
            size = world.positive() + 1
            datatype = draft.rng.choice((Datatype("int", ONE, size), Datatype("int", -size, -ONE)))
            reads.append(further(draft, degree, (), datatype, exactly=True))
        elif function in ("floordiv", "mod"):
            reads.append(further(draft, degree, (), REAL, exactly=True))
        else:
            reads.append(further(draft, degree, (), datatype, quality))
    logical = {"logic": reads, "choice": reads[:1]}.get(family, [])
    insist(all(seen(read).kind == "bool" for read in logical))
    if function not in ("floordiv", "mod", "where"):
        draft.rng.shuffle(reads)
    exact = family != "real" or function in STEPS
    draft.root(op.Elementwise(function), degree, reads, EXACT if exact else ROUNDED)


def _inside_domain(draft, function):
    wire = draft.pick()
    if function in ("asin", "acos"):
        arguments = [draft.pointwise("mul", draft.pointwise("tanh", wire), Fraction(3, 4))]
    elif function in ("div", "atan2"):
        arguments = [draft.obtain(wire.shape), draft.positive(wire)]
    elif function == "pow" and draft.world.chance(0.5):
        arguments = [draft.bounded(wire), draft.rng.choice((0, 2, 3, Fraction(2)))]
    elif function == "pow":
        arguments = [draft.positive(draft.bounded(wire)), draft.obtain(wire.shape, REAL, FRESH)]
    else:
        arguments = [draft.positive(wire)]
    draft.pointwise(function, *arguments)


def cast(draft):
    kind = draft.rng.choice(("real", "int", "bool"))
    wire = draft.pick(lambda w: w.quality >= EXACT and (w.kind, kind) != ("real", "real"))
    read, _, degree = leading(draft, wire, 0)
    draft.root(op.Cast(kind), degree, [read], FRESH)


def machine_format(draft):
    """Small eighths, which every format holds, through a format and back or on to an output."""
    world, rng = draft.world, draft.rng
    insist(not world.tame)
    wire = draft.pick(lambda w: w.quality == FRESH and w.kind == "real")
    if world.chance(0.5):
        stored = draft.cast(wire, "real", rng.choice(MACHINES))
    else:
        stored = draft.source(Array(Datatype("real", machine=rng.choice(MACHINES)), wire.shape))
    stored.final = True
    if draft.depth or world.chance(0.4):
        operand = Operand(REAL, Weave(wire.shape))  # the wire converts as it is read
        node = Broadcast(op.Identity(), wire.shape, (operand,), (Weave(wire.shape),))
        draft.add(node, [stored], [FRESH])
    elif wire.shape and world.chance(0.5):
        action = rng.choice((op.Softmax(), op.Reduce("sum")))
        draft.over(action, stored, [rng.randrange(len(wire.shape))]).final = True
    else:
        other = draft.cast(wire, "real", rng.choice((None, *MACHINES)))
        other.final = True
        draft.pointwise(rng.choice(("add", "mul", "maximum")), stored, other).final = True


def generated(draft):
    """A constant, coordinates or noise, joined to a wire."""
    world, rng, wire = draft.world, draft.rng, draft.pick()
    degree = wire.shape[rng.randint(0, len(wire.shape)) :]
    kind = rng.choice(("constant", "coordinate", "noise"))
    if kind == "constant":
        values = [True, False, world.axis().size, -world.variable(), Fraction(-3, 4)]
        values += [] if world.tame else [math.inf, -math.inf]
        made = draft.root(op.Constant(rng.choice(values)), degree, [], EXACT)
    elif kind == "noise":
        made = draft.root(op.Noise(rng.choice(("normal", "uniform"))), degree, [], ROUNDED)
    else:
        insist(degree)
        weave = Weave(degree, (rng.randrange(len(degree)),))
        made = draft.root(op.Coordinate(), weave.tiled_shape, [], EXACT, [weave])
    draft.pointwise(rng.choice(("add", "sub", "mul", "minimum")), wire, made, quality=EXACT)


def contract(draft):
    world, rng = draft.world, draft.rng
    read, targets, degree = leading(draft, draft.pick(), 0, 1, 1, 1, 2, 2)
    indices, first = [], []
    for axis in targets:
        repeated = axis in indices and world.chance(0.7)
        first.append(indices.index(axis) if repeated else len(indices))
        indices += [] if repeated else [axis]
    reads, labels = [read], [tuple(first)]
    for _ in range(rng.choice((0, 1, 1, 1, 2, 3))):
        used = [rng.randrange(len(indices)) for _ in range(rng.randint(0, 2)) if indices]
        if world.chance(0.15):
            used.append(len(indices))
            indices.append(world.axis())
        datatype = (
            any_datatype(world) if read.wire.kind == "real" else rng.choice((INT, BOOL, REAL))
        )
        reads.append(further(draft, degree, tuple(indices[i] for i in used), datatype))
        labels.append(tuple(used))
    insist(world.elements(world.around + degree + tuple(indices)) <= 300)
    draft.root(op.Contract(tuple(labels)), degree, reads, EXACT)


def reduce(draft):
    fold, wire = draft.rng.choice(("sum", "prod", "max", "min")), draft.pick()
    read, targets, degree = leading(
        draft, draft.bounded(wire) if fold == "prod" else wire, 0, 1, 1, 2
    )
    insist(fold in ("sum", "prod") or draft.world.nonempty(*targets))
    insist(fold != "prod" or draft.world.elements(targets) <= 6)
    draft.root(op.Reduce(fold), degree, [read], EXACT)


def rescale(draft):
    """Softmax or normalisation."""
    world, wire = draft.world, draft.pick()
    epsilons = [Fraction(1, 100), Fraction(1, 100_000)]
    epsilons += [Fraction(0)] * (wire.quality == FRESH and not world.tame)
    norm = op.Normalize(world.chance(0.5), draft.rng.choice(epsilons))
    action = op.Softmax(world.chance(0.4)) if world.chance(0.5) else norm
    read, targets, degree = leading(draft, wire, 0, 1, 1, 1, 1, 2, 2)
    draft.root(action, degree, [read], ROUNDED, [draft.weave(degree, targets)])


def concatenate(draft):
    world = draft.world
    read, (axis,), degree = leading(draft, draft.pick(), 1)
    others = world.shape(0, 1, 1, 1, 2)
    reads = [read] + [further(draft, degree, (a,), any_datatype(world)) for a in others]
    draft.rng.shuffle(reads)
    whole = world.sized(total(a.size for a in (axis, *others)))
    draft.root(op.Concatenate(), degree, reads, FRESH, [draft.weave(degree, (whole,))])


def _index(draft, wire, axis):
    """Positions on `axis` made of `wire`, by a remainder or by clamping."""
    wire = wire if wire.kind == "int" else draft.cast(wire, "int")
    if draft.world.chance(0.5):
        return draft.pointwise("mod", wire, axis.size, quality=EXACT)
    floored = draft.pointwise("maximum", wire, 0, quality=EXACT)
    return draft.pointwise("minimum", floored, axis.size - 1, quality=EXACT)


def gather(draft):
    world = draft.world
    if world.chance(0.5):
        read, (axis,), degree = leading(draft, draft.pick(), 1)
        insist(world.nonempty(axis))
        bound = draft.rng.choice((axis.size, axis.size, minimum(axis.size, 2)))
        index = further(draft, degree, (), Datatype.below(bound), exactly=True)
    else:
        wire = draft.pick(lambda w: w.quality >= EXACT)
        if wire.kind == "int" and wire.datatype.low == Size.of(0) and wire.datatype.high:
            axis = world.sized(wire.datatype.high + 1)
        else:
            axis = world.axis(nonempty=True)
            wire = _index(draft, wire, axis)
        index, _, degree = leading(draft, wire, 0)
        insist(seen(index) == wire.datatype)
        read = further(draft, degree, (axis,), any_datatype(world))
    draft.root(op.Gather(), degree, [read, index], FRESH)


def scatter_add(draft):
    read, targets, degree = leading(draft, draft.pick(), 0, 1, 1, 1, 2)
    axis = draft.world.axis(nonempty=True)
    index = further(draft, degree, targets, Datatype.below(axis.size), exactly=True)
    draft.root(op.ScatterAdd(), degree, [read, index], EXACT, [draft.weave(degree, (axis,))])


def top_k(draft):
    world = draft.world
    read, (axis,), degree = leading(draft, draft.pick(lambda w: w.quality >= EXACT), 1)
    wish = world.positive()
    size = wish if world.knows(at_least(axis.size, wish)) else minimum(axis.size, wish)
    kept = (world.sized(draft.rng.choice((size, size, axis.size // 2))),)
    draft.root(op.TopK(), degree, [read], EXACT, [draft.weave(degree, kept) for _ in range(2)])


def dropout(draft):
    rate = draft.rng.choice([Fraction(n, 4) for n in (0, 1, 1, 2, 2, 3, 4)])
    read, _, degree = leading(draft, draft.pick(), 0)
    draft.root(op.Dropout(rate), degree, [read], ROUNDED)


def categorical(draft):
    wire = draft.pick()
    wild = wire.quality >= EXACT and not draft.world.tame and draft.world.chance(0.3)
    read, targets, degree = leading(draft, wire if wild else draft.positive(wire), 1)
    insist(draft.world.nonempty(*targets))
    draft.root(op.Categorical(), degree, [read], EXACT)


def relabel(draft):
    """A reader that wants less than the wire offers: wider bounds, or axes without names."""
    wire = draft.pick()
    datatype = wire.datatype
    if wire.kind == "int":
        wider = replace(datatype, high=datatype.high and datatype.high + 1)
        datatype = draft.rng.choice((INT, wider, replace(datatype, low=None)))
    shape = tuple(Axis(axis.size) if draft.world.chance(0.5) else axis for axis in wire.shape)
    node = Broadcast(op.Identity(), shape, (Operand(datatype, Weave(shape)),), (Weave(shape),))
    draft.add(node, [wire], [wire.quality])
