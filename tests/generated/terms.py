"""Random well-typed terms: moves applied one after another, some of which hold terms themselves."""

import random
from dataclasses import dataclass, field, replace
from functools import partial

from tests.generated import layers, operations
from tests.generated.draft import EXACT, FRESH, ROUNDED, Draft, Wire
from tests.generated.integers import free_sizes, truth_of
from tests.generated.world import Misfit, World, insist
from weaves.spec import operators as op
from weaves.spec.arrays import ELLIPSIS, INT, REAL, Array, Axis
from weaves.spec.conditions import FALSE, TRUE, at_least, negation
from weaves.spec.expressions import parse_condition
from weaves.spec.nodes import (
    Assume,
    Block,
    Cases,
    Compose,
    Declare,
    Lift,
    Product,
    Require,
    Scan,
    identity,
    in_sequence,
)
from weaves.spec.sizes import ONE, Size, Var
from weaves.spec.strides import Affine, Row

MAX_DEPTH = 3


@dataclass(frozen=True)
class Sample:
    """A term, its stated assumptions, and sizes to run it at. `recipe` makes it again."""

    recipe: str
    node: object = field(repr=False)
    assume: tuple
    sizes: dict


def _body(draft, given, world=None, extensible=True):
    insist(draft.depth < MAX_DEPTH)
    body = Draft(world or draft.world, given, extensible and draft.extensible, draft.depth + 1)
    grow(body, draft.rng.choice((1, 1, 2, 2, 3)))
    if body.depth == 1 and draft.world.chance(0.3):
        grow(body, 1, dict.fromkeys((lift, scan, cases), 1))
    return body


def _results(body):
    return [wire for wire in body.unread() if not wire.final][-2:] or [body.pick()]


def _enclose(draft, node, given, qualities):
    """Add `node`, with new sources for the inputs that its body added to the `given` wires."""
    added = [draft.source(array) for array in node.dom[len(given) :]]
    return draft.add(node, given + added, qualities)


def lift(draft):
    wire = draft.pick()
    count = min(len(wire.shape), draft.rng.choice((0, 1, 1, 1, 1, 2)))
    axes = wire.shape[:count]
    inner = Wire(Array(wire.datatype, wire.shape[count:]), wire.quality)
    body = _body(draft, [inner], draft.world.inside(axes))
    results = _results(body)
    _enclose(draft, Lift(axes, body.finish(results)), [wire], [w.quality for w in results])


def block(draft):
    given = [draft.pick()]
    body = _body(draft, given)
    results = _results(body)
    node = body.finish(results)
    if draft.world.chance(0.5):
        node = Block(draft.rng.choice(("layer", "mixer", "a 'title'\n")), node)
    else:
        widened = (Array(INT, a.shape) if a.datatype.kind == "int" else a for a in node.cod)
        node = Declare(node, tuple(widened) if draft.world.chance(0.3) else node.cod)
    _enclose(draft, node, given, [wire.quality for wire in results])


def twice(draft):
    """One node object in two places, which ties its weights and doubles its noise."""
    choices = [edge for edge in draft.edges if edge[2] and not any(w.final for w in edge[2])]
    insist(choices)
    node, inputs, outputs = draft.rng.choice(choices)
    again = draft.add(node, inputs, [wire.quality for wire in outputs])
    draft.pointwise("add", outputs[0], again[0], quality=EXACT)


def _next_state(body, state, result):
    """What a scan carries on: of the type of `state`, and made of it and of `result`."""
    if state.kind == "real":
        mixed = body.pointwise("add", state, body.fitted(result, state.shape))
        return body.pointwise("tanh", mixed)
    if state.kind == "bool":
        return body.pointwise("xor", state, body.source(state.array))
    step = body.pointwise("add", state, body.source(state.array), quality=EXACT)
    if state.datatype.low is not None:
        step = body.pointwise("maximum", step, state.datatype.low, quality=EXACT)
    if state.datatype.high is not None:
        step = body.pointwise("minimum", step, state.datatype.high, quality=EXACT)
    return step


def scan(draft):
    world, rng, fresh = draft.world, draft.rng, draft.world.chance(0.5)
    carried = [draft.pick() for _ in range(rng.choice((0, 1, 1, 1, 2)))]
    insist(all(w.kind != "int" or w.datatype == INT or w in draft.inputs for w in carried))
    given = [Wire(w.array, ROUNDED if w.kind == "real" else EXACT) for w in carried]
    stacked, axis = None, world.axis()
    if not carried or world.chance(0.5):
        stacked = draft.pick(lambda wire: wire.shape)
        at = rng.randrange(len(stacked.shape))
        axis, rest = stacked.shape[at], [i for i in range(len(stacked.shape)) if i != at]
        sliced = Array(stacked.datatype, tuple(stacked.shape[i] for i in rest))
        given.append(Wire(sliced, stacked.quality))
    body = _body(draft, given, world.inside((axis,), repeated=fresh))
    results = _results(body)
    states = [_next_state(body, state, results[-1]) for state in body.inputs[: len(carried)]]
    results = results if not carried or world.chance(0.6) else []
    ranks = [len(wire.shape) for wire in body.inputs[len(carried) :] + results]
    depth = rng.randint(0, min(ranks, default=0))
    node = Scan(axis, body.finish(states + results), len(carried), fresh, depth)
    if stacked:
        carried.append(draft.transpose(stacked, [*rest[:depth], at, *rest[depth:]]))
    _enclose(draft, node, carried, [w.quality for w in given[: node.carried] + results])


def _branch(draft, condition, given):
    world = draft.world.inside(condition=condition)
    limit = world.condition()
    limited = world.chance(0.15) and truth_of(limit, world.sizes) and limit != TRUE
    body = _body(draft, given, world.inside(condition=limit) if limited else world, False)
    if limited:
        body.add(Assume(limit), [], [])
    return body


def _tail_sum(body, wire):
    """A slice whose length is negative at the sizes that take the other branch."""
    if not wire.shape or not body.world.knows(at_least(wire.shape[0].size, 2)):
        return wire
    dom = (Axis(wire.shape[0].size - 2), *wire.shape[1:])
    rows = tuple(Row.of(len(dom), {i: ONE}, Size.of(2 * (i == 0))) for i in range(len(dom)))
    return body.over(
        op.Reduce("sum"), body.reindex(wire, Affine(dom, wire.shape, rows)), [0], EXACT
    )


def cases(draft):
    """One split whose branches end alike, or two in a row with wires between them that differ."""
    condition, given = draft.world.condition(), [draft.pick()]
    insist(condition not in (TRUE, FALSE))
    bodies = [_branch(draft, side, given) for side in (condition, negation(condition))]
    results = [_tail_sum(body, _results(body)[-1]) for body in bodies]
    shape, splits = draft.rng.choice(given + results).shape, []
    if draft.world.chance(0.3):
        splits.append(Cases(condition, *(b.finish([wire]) for b, wire in zip(bodies, results))))
        bodies = [Draft(b.world, [w], False, b.depth) for b, w in zip(bodies, results)]
        results = [body.inputs[0] for body in bodies]
    results = [body.fitted(wire, shape) for body, wire in zip(bodies, results)]
    splits.append(Cases(condition, *(body.finish([wire]) for body, wire in zip(bodies, results))))
    draft.add(in_sequence(*splits), given, [min(wire.quality for wire in results)])


def require(draft):
    condition = draft.rng.choice((draft.world.condition(), at_least(draft.world.axis().size, 1)))
    insist(condition != TRUE and draft.world.knows(condition))
    draft.add(Require(condition, "a demand", effect=draft.rng.choice(("raises", "silent"))), [], [])


MOVES = {
    **{partial(operations.elementwise, function=function): 0.8 for function in op.FUNCTIONS},
    operations.reindex: 9,
    operations.cast: 2,
    operations.machine_format: 2,
    operations.generated: 5,
    operations.contract: 5,
    operations.reduce: 5,
    operations.rescale: 5,
    operations.concatenate: 2,
    operations.gather: 3,
    operations.scatter_add: 2,
    operations.top_k: 2,
    operations.dropout: 2,
    operations.categorical: 1.5,
    operations.relabel: 1,
    layers.linear: 2,
    layers.norm: 2,
    layers.convolution: 2.5,
    layers.pooling: 2,
    layers.attention: 2.5,
    lift: 4,
    block: 3,
    scan: 4,
    cases: 3,
    twice: 2,
    require: 1,
}


def grow(draft, count, moves=MOVES):
    """Apply `count` moves. One that keeps misfitting gives way to another."""
    misfits = 0
    while count:
        insist(misfits < 20 or not draft.depth)  # retries multiply with the depth of nesting
        (move,) = draft.rng.choices(list(moves), list(moves.values()))
        for _ in range(6):
            inputs, edges = len(draft.inputs), len(draft.edges)
            try:
                move(draft)
            except Misfit:
                del draft.inputs[inputs:], draft.edges[edges:]
                misfits += 1
            else:
                count -= 1
                break


def _ending_in_cases(draft, node):
    """`node`, with a first output whose very type depends on the sizes."""
    wire, *others = node.cod
    if not wire.shape or wire.datatype != REAL:
        return node
    other = Draft(draft.world, [Wire(wire, ROUNDED)], extensible=False)
    folded = other.finish([other.over(op.Reduce("sum"), other.inputs[0], [0])])
    split = Cases(draft.world.condition(), identity((wire,)), folded)
    return Compose((node, Product((split, identity(tuple(others))))))


def random_term(seed, tame=False):
    """A well-formed term. A `tame` one keeps functions inside their domains, in one format."""
    rng = random.Random(seed)
    world = World(rng, tame)
    draft = Draft(world)
    while not draft.inputs:
        shape = world.shape(1, 2, 2, 2, 3, 3)
        if world.affordable(shape):
            datatype = REAL if tame else operations.any_datatype(world)
            draft.inputs.append(Wire(Array(datatype, shape), FRESH))
    grow(draft, rng.randint(3, 6))
    unread = draft.unread()
    outputs = [w for w in unread if world.chance(0.9) or w is unread[-1]] or [draft.pick()]
    outputs += [draft.pick()] if world.chance(0.1) else []
    node, sizes, assume = draft.finish(outputs), dict(world.sizes), []
    if world.chance(0.08):
        node = _ending_in_cases(draft, node)
    if world.chance(0.05):
        sizes[Var(ELLIPSIS)] = rng.choice((1, 2))
        node = Lift((Axis.free(Var(ELLIPSIS)),), node)
    for text in world.assume:
        condition = parse_condition(text)
        if world.chance(0.6) and set(free_sizes(condition)) <= set(free_sizes(node)):
            assume += [text] * (condition != TRUE)
        else:
            node = Product((Assume(condition), node))
    sample = Sample(f"random_term({seed}, tame={tame})", node, tuple(assume), sizes)
    return replace(sample, sizes={var: sizes[var] for var in free_sizes(node)})
