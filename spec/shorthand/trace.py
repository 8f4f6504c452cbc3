"""Recording a function of traced values as a hypergraph."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace

from weaves.spec.arrays import Array, Arrays, Axis
from weaves.spec.conditions import FALSE
from weaves.spec.errors import BadTerm
from weaves.spec.hypergraph import GraphBuilder, Wires, from_hypergraph
from weaves.spec.nodes import Declare, Node, Require
from weaves.spec.origins import Origin, here
from weaves.spec.shorthand.alignment import is_traced, joined_at
from weaves.spec.shorthand.fitting import taking
from weaves.spec.shorthand.retyping import datatypes_of, retyped
from weaves.spec.shorthand.unifier import Unifier
from weaves.spec.sizes import Var
from weaves.spec.substitution import Substitution, variables_of

_serials = itertools.count(1)
_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current() -> Trace:
    if trace := _current.get():
        return trace
    raise BadTerm(
        "terms are applied only inside a function marked `@wv.term(...)`; "
        "to run one on data, use `wv.compile(term)` or `wv.denote(term)`"
    )


class Trace:
    """The signature's names are rigid; those of the terms applied are aligned with them."""

    def __init__(self) -> None:
        self.graph = GraphBuilder()
        self._rigid: dict[str, Var] = {}
        self._flexible: set[Var] = set()
        self._applied_at: list[Origin | None] = []
        self.unifier = Unifier(lambda var: var not in self._flexible)

    def rigid_axis(self, name: str) -> Axis:
        return Axis.free(self._rigid.setdefault(name, Var(name, -next(_serials))))

    def array(self, wire: int) -> Array:
        return self.unifier.array(self.graph.wires[wire])

    def add(self, node: Node, inputs: Wires) -> Wires:
        """Record a node that was built for the arrays on `inputs`."""
        self._applied_at.append(here())
        return self.graph.add(node, inputs)

    def apply(self, node: Node, inputs: Wires) -> Wires:
        """Record a use of a term, with fresh axes and weights, aligned with `inputs`."""
        if len(inputs) != len(node.dom):
            raise BadTerm(f"{here()}: this term takes {len(node.dom)} arrays, not {len(inputs)}")
        own = sorted((v for v in variables_of(node) if not is_traced(v)), key=lambda v: v.serial)
        fresh = {var: Var(var.name, -next(_serials)) for var in own}
        self._flexible.update(fresh.values())
        given = tuple(map(self.array, inputs))
        node = taking(Substitution.renaming(fresh)(node), given, self.unifier)
        self.unifier.unify_arrays(given, node.dom)
        return self.add(retyped(node, datatypes_of(given)), inputs)

    def give_up(self, reason: str) -> None:
        """Record that what follows is a guess, so that the term is never `verified`."""
        self.add(Require(FALSE, reason, "W-FOLLOW", "unknown", origin=here()), ())

    def record(
        self, dom: Arrays, cod: Arrays, run: Callable[[Wires], Wires], origin: Origin | None
    ) -> Node:
        """The term that `run` draws, under the signature `dom -> cod`."""
        names = {var: self.rigid_axis(var.name).name or var for var in variables_of((dom, cod))}
        dom, cod = Substitution.renaming(names)((dom, cod))
        inputs = self.graph.new_wires(dom)
        token = _current.set(self)
        try:
            outputs = run(inputs)
        finally:
            _current.reset(token)
        if len(outputs) != len(cod):
            raise BadTerm(
                f"{origin}: the signature has {len(cod)} outputs, but {len(outputs)} are returned"
            )
        self.unifier.unify_arrays(cod, tuple(map(self.array, outputs)))
        own = sorted((*self._rigid.values(), *self._flexible), key=lambda var: -var.serial)
        numbering = Substitution.renaming({var: Var(var.name, i) for i, var in enumerate(own)})
        settle = self.unifier.substitution(numbering)
        graph = self.graph.finish(inputs, outputs)
        wires = settle(graph.wires)
        edges = tuple(
            replace(e, node=joined_at(tuple(wires[w] for w in e.inputs), settle(e.node), place))
            for e, place in zip(graph.edges, self._applied_at)
        )
        body = from_hypergraph(replace(graph, wires=wires, edges=edges))
        return Declare(body, settle(cod), origin=origin)
