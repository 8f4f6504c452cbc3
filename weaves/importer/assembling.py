"""One term from all the runs: what they share comes first, and each fork is a case split."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from weaves.importer.exploring import Ending
from weaves.importer.path import Fork, Shared
from weaves.importer.values import nameless
from weaves.spec import operators as op
from weaves.spec import roots
from weaves.spec.arrays import Arrays
from weaves.spec.conditions import FALSE, Condition, all_of, equal, negation
from weaves.spec.errors import BadInput
from weaves.spec.hypergraph import Edge, GraphBuilder, Hypergraph, Wires, from_hypergraph
from weaves.spec.nodes import Assume, Cases, Node, Require, identity
from weaves.spec.variants import output_variants


@dataclass
class _Stretch:
    """Edges from some point of a run to the end. `outputs` is `None` if no run of them returns."""

    edges: list[Edge]
    outputs: Wires | None
    known: list[Condition]
    """What is known of the sizes at the end of each run that returns."""


def assembled(shared: Shared, endings: Sequence[Ending], count: int) -> Node:
    """The term of `endings`, whose graphs begin with `count` input wires."""
    if len(endings) == 1 and endings[0].kind == "refused":
        (only,) = endings
        raise BadInput(
            f"{only.origin}: the code refuses these inputs at every size: {only.message}"
        )
    assembler = _Assembler(shared)
    inputs = assembler.graph.new_wires(tuple(endings[0].path.graph.wires[:count]))
    whole = assembler.stretch(endings, 0, 0, dict(zip(inputs, inputs)))
    return assembler.term(inputs, whole.edges, whole.outputs or ())


class _Assembler:
    """Renumbers the wires of all runs into one table."""

    def __init__(self, shared: Shared) -> None:
        self.shared, self.graph = shared, GraphBuilder()

    def term(self, inputs: Wires, edges: Sequence[Edge], outputs: Wires) -> Node:
        return from_hypergraph(Hypergraph(tuple(self.graph.wires), inputs, tuple(edges), outputs))

    def _edge(self, node: Node, inputs: Wires = ()) -> Edge:
        return Edge(node, inputs, self.graph.new_wires(node.cod))

    def stretch(
        self, endings: Sequence[Ending], depth: int, start: int, wires: dict[int, int]
    ) -> _Stretch:
        """The runs that agree on their first `depth` forks, from their edge `start` on."""
        first = endings[0]
        forks = [ending.path.forks[depth : depth + 1] for ending in endings]
        end = forks[0][0].position if forks[0] else len(first.path.graph.edges)
        own = first.path.graph.edges[start:end]
        if any(
            f != forks[0] or e.path.graph.edges[start:end] != own
            for f, e in zip(forks[1:], endings[1:])
        ):
            return self._ended(
                replace(first, kind="lost", message="the code does not run the same way twice"),
                [],
                {},
            )
        edges = []
        for edge in own:
            outputs = self.graph.new_wires(edge.node.cod)
            wires.update(zip(edge.outputs, outputs))
            edges.append(
                Edge(edge.node, tuple([wires[w] for w in edge.inputs]), outputs, edge.scopes)
            )
        if not forks[0]:
            return self._ended(first, edges, wires)
        fork = forks[0][0]
        sides = [
            [e for e in endings if e.path.forks[depth].taken == taken] for taken in (True, False)
        ]
        if not isinstance(fork.test, int):
            join = self._on_sizes
        else:
            join, fork = self._on_values, replace(fork, test=wires[fork.test])
            for side in sides:
                if side and all(
                    ending.kind == "refused" and len(ending.path.forks) == depth + 1
                    for ending in side
                ):
                    self.shared.granted[f"the check on values at {fork.origin} passes"] = None
                    side.clear()
            if not all(sides):
                rest = (
                    self.stretch(sides[0] or sides[1], depth + 1, end, wires)
                    if any(sides)
                    else self._unexplored(fork)
                )
                return replace(rest, edges=edges + rest.edges)
        then, otherwise = (self.stretch(side, depth + 1, end, dict(wires)) for side in sides)
        rest = join(fork, then, otherwise)
        return replace(rest, edges=edges + rest.edges)

    def _unexplored(self, fork: Fork) -> _Stretch:
        statement = Require(
            FALSE, "the code raises for all values", "W-FOLLOW", "unknown", origin=fork.origin
        )
        return _Stretch([self._edge(statement)], None, [])

    def _ended(self, ending: Ending, edges: list[Edge], wires: dict[int, int]) -> _Stretch:
        if ending.kind == "returned":
            return _Stretch(
                edges, tuple(wires[wire] for wire in ending.outputs), [ending.path.known]
            )
        statement: Node = Assume(FALSE, origin=ending.origin)
        if ending.kind == "failed":
            statement = Require(FALSE, ending.message, ending.rule, origin=ending.origin)
        elif ending.kind == "lost":
            statement = Require(FALSE, ending.message, "W-FOLLOW", "unknown", origin=ending.origin)
        return _Stretch(
            [*edges, replace(self._edge(statement), scopes=ending.path.scopes)], None, []
        )

    def _read(self, *stretches: _Stretch) -> Wires:
        """The wires that `stretches` take from before them."""
        made = {wire for s in stretches for edge in s.edges for wire in edge.outputs}
        used = (
            w
            for s in stretches
            for w in itertools.chain(*(e.inputs for e in s.edges), s.outputs or ())
        )
        return tuple(dict.fromkeys(wire for wire in used if wire not in made))

    def _split(self, fork: Fork, condition: Condition, then: _Stretch, otherwise: _Stretch) -> Edge:
        inputs = self._read(then, otherwise)
        branches = (self.term(inputs, s.edges, s.outputs or ()) for s in (then, otherwise))
        return self._edge(Cases(condition, *branches, origin=fork.origin), inputs)

    def _on_sizes(self, fork: Fork, then: _Stretch, otherwise: _Stretch) -> _Stretch:
        assert not isinstance(fork.test, int)
        if then.outputs is None and otherwise.outputs is None:
            return _Stretch([self._split(fork, fork.test, then, otherwise)], None, [])
        for condition, dead, live in (
            (fork.test, then, otherwise),
            (negation(fork.test), otherwise, then),
        ):
            if dead.outputs is None:  # what follows it is only reached at the other sizes
                guard = self._split(fork, condition, dead, _Stretch([], None, []))
                return replace(live, edges=[guard, *live.edges])
        if len(then.outputs or ()) != len(otherwise.outputs or ()):
            self.shared.inexact[
                f"{fork.origin}: the branches return different numbers of tensors"
            ] = None
            then.outputs = otherwise.outputs = ()
        if not self._retyped(then, otherwise):
            self._retyped(otherwise, then)
        edge = self._split(fork, fork.test, then, otherwise)
        return _Stretch([edge], edge.outputs, then.known + otherwise.known)

    def _types(self, stretch: _Stretch) -> Arrays | None:
        """The types of the outputs, unless they differ from case to case."""
        varied = {
            wire
            for edge in stretch.edges
            if isinstance(edge.node, Cases)
            for wire, types in zip(edge.outputs, output_variants(edge.node))
            if len(types) > 1
        }
        outputs = stretch.outputs or ()
        return None if varied & set(outputs) else tuple(self.graph.wires[wire] for wire in outputs)

    def _retyped(self, stretch: _Stretch, model: _Stretch) -> bool:
        """Give the outputs of `stretch` the shapes of those of `model`, if they are equal there."""
        own, wanted = self._types(stretch), self._types(model)
        if (
            own is None
            or wanted is None
            or [len(x.shape) for x in own] != [len(x.shape) for x in wanted]
        ):
            return False
        same = all_of(
            *(equal(a.size, b.size) for x, y in zip(own, wanted) for a, b in zip(x.shape, y.shape))
        )
        if not all(self.shared.entails(known, same) for known in stretch.known):
            return False
        outputs = []
        for wire, x, y in zip(stretch.outputs or (), own, wanted):
            for shape in (nameless(y.shape), y.shape) if x.shape != y.shape else ():
                stretch.edges.append(self._edge(identity((replace(x, shape=shape),)), (wire,)))
                (wire,) = stretch.edges[-1].outputs
            outputs.append(wire)
        stretch.outputs = tuple(outputs)
        return True

    def _on_values(self, fork: Fork, then: _Stretch, otherwise: _Stretch) -> _Stretch:
        """Both branches are computed, and the test picks the result."""
        assert isinstance(fork.test, int)
        known = then.known + otherwise.known
        if then.outputs is None or otherwise.outputs is None:
            live, dead = (otherwise, then) if then.outputs is None else (then, otherwise)
            return replace(live, edges=live.edges + dead.edges)
        if not (self._retyped(then, otherwise) or self._retyped(otherwise, then)):
            self.shared.inexact[f"{fork.origin}: the shape of the result depends on values"] = None
            return _Stretch(then.edges + otherwise.edges, then.outputs, known)
        picks = []
        for pair in zip(then.outputs, otherwise.outputs):
            arrays = (self.graph.wires[wire] for wire in (fork.test, *pair))
            node = replace(roots.pointwise(op.Elementwise("where"), *arrays), origin=fork.origin)
            picks.append(self._edge(node, (fork.test, *pair)))
        return _Stretch(
            then.edges + otherwise.edges + picks, tuple(e.outputs[0] for e in picks), known
        )
