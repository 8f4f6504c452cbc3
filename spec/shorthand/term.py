"""`Term`: a core node with the notation for putting terms together."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from weaves.spec import display, hidden
from weaves.spec.arrays import REAL, Array, Arrays
from weaves.spec.assumptions import assumption_texts
from weaves.spec.caching import cached_property, collector_paused
from weaves.spec.conditions import Condition, all_of
from weaves.spec.errors import BadInput, BadTerm
from weaves.spec.expressions import parse_condition
from weaves.spec.hypergraph import Wires
from weaves.spec.measures import Measure, measure_extended
from weaves.spec.naming import Names
from weaves.spec.nodes import Assume, Block, Node, side_by_side
from weaves.spec.origins import here
from weaves.spec.shorthand import alignment
from weaves.spec.shorthand.chains import Chain
from weaves.spec.shorthand.configuration import SizeLike, as_axis, configured, prefixed, tied
from weaves.spec.shorthand.extents import Extent
from weaves.spec.shorthand.fitting import lifted
from weaves.spec.shorthand.patterns import parse_array, parse_pattern
from weaves.spec.shorthand.trace import Trace, current
from weaves.spec.shorthand.values import Operand, Value, as_value


class Term:
    """A morphism of [B;A]: `f @ g` runs `f` and then `g`, and `f * g` runs them side by side.

    `"b h" >> f` runs an independent copy of `f` at each coordinate of `b h`. Terms are immutable,
    and each use of one has fresh axes and weights.
    """

    def __init__(self, node: Node, weights: Mapping[str, Any] | None = None) -> None:
        self._chain = Chain(node)
        self.weights = weights
        """The tensors of the module that this term was imported from, by parameter name."""

    @property
    def node(self) -> Node:
        return self._node

    @cached_property
    def _node(self) -> Node:
        return self._chain.node()

    @property
    def dom(self) -> Arrays:
        return self._chain.dom

    @property
    def cod(self) -> Arrays:
        return self._chain.cod

    @cached_property
    def canonical(self) -> Node:
        """The node with its internal identifiers counted from 0."""
        return alignment.renumbered(self.node)

    def _fresh(self, other: Term) -> tuple[Node, int]:
        """A use of `other` to go beside this term, and a bound on the serials of the two."""
        mine, theirs = self._chain, other._chain
        Measure(0, mine.measure.nodes + theirs.measure.nodes).require_within_limits()
        return alignment.shifted(other.node, mine.serials), mine.serials + theirs.serials

    def beside(self, other: Term, join: Callable[[Node, Node, int], Node]) -> Term:
        """`join` of this term and a fresh use of `other`, whose serials start at the number."""
        right, serials = self._fresh(other)
        chain = Chain(join(self.node, right, self._chain.serials), serials=serials)
        chain.measure = measure_extended(chain.last, self.node, self._chain.measure)
        return _of_chain(chain)

    def __matmul__(self, other: Term) -> Term:
        if not isinstance(other, Term):
            return NotImplemented
        return _of_chain(alignment.composed(self._chain, *self._fresh(other)))

    def __mul__(self, other: Term) -> Term:
        if not isinstance(other, Term):
            return NotImplemented
        return self.beside(other, lambda left, right, _: side_by_side(left, right))

    def __rrshift__(self, axes: str) -> Term:
        if not isinstance(axes, str):
            return NotImplemented
        written = parse_array(axes)
        if written.datatype:
            raise parse_pattern(axes).error("a lift takes axes, not a datatype")
        return _bounded(lifted(written.axes, alignment.shifted(self.node, 1)))

    def __call__(self, *inputs: Operand) -> Any:
        """Apply this term inside a `@wv.term` function: one array back, or a tuple of them."""
        trace = current()
        wires = trace.apply(self.node, tuple(as_value(operand).wire for operand in inputs))
        values = tuple(Value(trace, wire) for wire in wires)
        return values[0] if len(values) == 1 else values

    def configure(self, /, **sizes: SizeLike) -> Term:
        """Give free sizes values: numbers, or expressions over the term's other sizes."""
        return Term(configured(self.node, sizes), self.weights)

    def assuming(self, *conditions: str) -> Term:
        """This term, meant only for the sizes that satisfy `conditions` [T-ASSUME]."""
        statement = Assume(condition_on(self.node, conditions), origin=here())
        return Term(side_by_side(statement, self.node), self.weights)

    def block(self, name: str) -> Term:
        """This term under a title, which also goes before the names of its weights."""
        if not isinstance(name, str) or "*" in name or not all(name.split(".")):
            raise BadInput(f"a block's name is text with no `*` and no empty part, not {name!r}")
        return _bounded(Block(name, prefixed(self.node, name), origin=here()))

    def repeat(self, count: SizeLike, *, carried: int | None = None) -> Term:
        """This term `count` times over, with fresh weights each time [T-SCAN].

        Wires after the first `carried` gain a leading axis, with a slice for each repetition.
        """
        if carried is None and len(self.dom) != len(self.cod):
            raise BadTerm("say how many wires a repetition hands to the next, with `carried=`")
        body = Term(prefixed(self.node, "*"))
        return looped(body, count, len(self.dom) if carried is None else carried, fresh=True)

    def tie(self, first: str, *others: str) -> Term:
        """This term with the weights of those names made one, under the `first` name."""
        return Term(tied(self.node, (first, *others)))

    def expose_weights(self) -> Term:
        """The term that takes this one's weights, in order of first use, then its inputs."""
        return Term(hidden.expose_weights(self.node))

    def expose_noise(self) -> Term:
        """The deterministic term that takes this one's inputs, then its noise [T-NOISE]."""
        return Term(hidden.expose_noise(self.node))

    def __eq__(self, other: object) -> bool:
        return self.canonical == other.canonical if isinstance(other, Term) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.canonical)

    def __str__(self) -> str:
        return Names(self.node).signature(self.dom, self.cod)

    def __repr__(self) -> str:
        return f"<Term {self}>"

    def _repr_svg_(self) -> str:
        return display.as_svg(self)


def _of_chain(chain: Chain) -> Term:
    chain.measure.require_within_limits()
    made = Term(chain.last)
    made._chain = chain
    return made


def _bounded(node: Node) -> Term:
    """A term one level deeper than its parts, refused here if it is past a limit."""
    made = _of_chain(Chain(node))
    _ = made.dom, made.cod  # an array refuses too many axes only once it is worked out
    return made


def condition_on(node: Node, texts: str | Iterable[str]) -> Condition:
    names = Names(node, lambda var: not alignment.is_traced(var))
    return all_of(*(parse_condition(text, names.size) for text in assumption_texts(texts)))


def looped(body: Term, count: SizeLike, carried: int, fresh: bool) -> Term:
    if not isinstance(carried, int):
        raise BadInput(f"`carried` counts wires, so it cannot be {carried!r}")
    axis = as_axis(count, "a count")
    return _bounded(alignment.scanned(alignment.shifted(body.node, 1), axis, carried, fresh))


def term(signature: str, *, assume: Iterable[str] = ()) -> Callable[[Callable[..., Any]], Term]:
    """Make a term of a function of traced arrays. The signature's names are distinct axes.

    A keyword-only parameter receives the axis of its name, which need not be in the signature.
    """
    if callable(signature):
        raise BadInput('`@wv.term` needs a signature, as in `@wv.term("b n -> b")`')
    pattern = parse_pattern(signature).without_targets()
    if not pattern.outputs:
        raise pattern.error("a signature needs `->` between its inputs and its outputs")
    origin = here()

    def traced(function: Callable[..., Any]) -> Term:
        trace, parameters = Trace(), inspect.signature(function)
        keywords = [
            p.name
            for p in parameters.parameters.values()
            if p.kind is p.KEYWORD_ONLY and p.default is p.empty
        ]
        no_inputs = len(keywords) == len(parameters.parameters) and pattern.dom == (
            Array(REAL, ()),
        )
        dom = () if no_inputs else pattern.dom
        try:
            parameters.bind(*dom, **dict.fromkeys(keywords))
        except TypeError as error:
            raise pattern.error(
                f"the function does not take these {len(dom)} inputs: {error}"
            ) from None

        def run(wires: Wires) -> Wires:
            axes = {name: Extent(trace.rigid_axis(name)) for name in keywords}
            result = function(*(Value(trace, wire) for wire in wires), **axes)
            results = result if isinstance(result, tuple | list) else (result,)
            return tuple(as_value(value).wire for value in results)

        cod = tuple(written.array for written in pattern.outputs)
        with collector_paused():
            node = trace.record(dom, cod, run, origin)
        made = _bounded(Block(getattr(function, "__name__", "term"), node, origin=origin))
        texts = assumption_texts(assume)
        return made.assuming(*texts) if texts else made

    return traced
