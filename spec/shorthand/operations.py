"""Operators without weights, from patterns. Keywords give sizes, as `Term.configure` does."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from numbers import Real
from typing import Literal

from weaves.spec import operators as op
from weaves.spec import roots
from weaves.spec.arrays import BOOL, REAL, Array, Axis, Datatype, Shape
from weaves.spec.errors import BadInput, BadTerm, suggestion
from weaves.spec.hypergraph import GraphBuilder, Wires, wired
from weaves.spec.nodes import Broadcast, Operand
from weaves.spec.origins import here
from weaves.spec.shorthand.configuration import SizeLike
from weaves.spec.shorthand.folds import folding
from weaves.spec.shorthand.patterns import ArrayText, Pattern, parse_array, parse_pattern
from weaves.spec.shorthand.reindexing import is_unit, leaves, merging, refuse_repeats, splitting
from weaves.spec.shorthand.term import Term
from weaves.spec.shorthand.values import Scalar, literal
from weaves.spec.sizes import total
from weaves.spec.strides import IndexMap


def einsum(pattern: str, /, **sizes: SizeLike) -> Term:
    """A sum of products over any number of arrays: `q d, k d -> q k`.

    Axes may be grouped, as in `(h d)`, and one that stands twice in an input takes its diagonal.
    """
    parsed = parse_pattern(pattern).shaped(None, (1,), "q d, k d -> q k").without_targets()
    (result,) = parsed.outputs
    made = leaves(result.axes)
    refuse_repeats(parsed, result, made)
    read = [leaves(written.axes) for written in parsed.inputs]
    for axis in made:
        if not is_unit(axis) and not any(axis in axes for axes in read):
            raise parsed.error(f"`{axis.render()}` is in no input", result, axis)
    for written, axes in zip(parsed.inputs, read):
        refuse_repeats(parsed, written, tuple(axis for axis in axes if not axis.name))

    def labels(axes: Shape) -> list[object]:
        return [object() if is_unit(axis) else axis for axis in axes]

    def build(graph: GraphBuilder, wires: Wires) -> Wires:
        split = [_through(graph, wire, splitting(graph.wires[wire].shape)) for wire in wires]
        rows, kept = [labels(axes) for axes in read], labels(made)
        summed = graph.apply(lambda *arrays: roots.contraction(arrays, rows, kept, made), *split)
        return (_through(graph, summed, merging(result.axes)),)

    return Term(wired(parsed.dom, build)).configure(**sizes)


def _through(graph: GraphBuilder, wire: int, index_map: IndexMap) -> int:
    return (
        graph.apply(lambda array: roots.reindexing(array, index_map), wire) if index_map else wire
    )


def elementwise(function: str, /) -> Term:
    """A function of single elements, such as `add`, `lt`, `gelu` or `where` [T-ELEMENTWISE]."""
    operator = op.Elementwise(function)
    arity, family = op.FUNCTIONS[function]
    types = {"logic": [BOOL] * arity, "choice": [BOOL, REAL, REAL]}.get(family, [REAL] * arity)
    return Term(roots.pointwise(operator, *(Array(datatype, ()) for datatype in types)))


def marked_array(pattern: str, example: str) -> tuple[Array, tuple[int, ...]]:
    """The one array of `pattern` and its targets; a lone axis needs no brackets."""
    parsed = parse_pattern(pattern).shaped(1, (0, 1), example)
    (written,) = parsed.inputs
    if parsed.outputs and parsed.outputs[0].axes != written.axes:
        raise parsed.error("this operator keeps its axes", parsed.outputs[0])
    if not written.weave.targets and len(written.axes) != 1:
        raise parsed.error(f"put the axes to act on in brackets, as in `{example}`")
    return written.array, written.weave.targets or (0,)


def softmax(pattern: str, /, *, log: bool = False, **sizes: SizeLike) -> Term:
    """Softmax, or its logarithm, over the axes in brackets: `q [k]`."""
    root = roots.along(op.Softmax(bool(log)), *marked_array(pattern, "q [k]"))
    return Term(root).configure(**sizes)


def reduce(pattern: str, fold: str = "sum", /, **sizes: SizeLike) -> Term:
    """`sum`, `mean`, `prod`, `max`, `min`, `any` or `all`, over `b [n]` or `b n -> b`."""
    parsed = parse_pattern(pattern).shaped(1, (0, 1), "b [n]")
    if not parsed.outputs:
        return Term(folding(fold, *marked_array(pattern, "b [n]"))).configure(**sizes)
    (source,), (result,) = parsed.inputs, parsed.outputs
    read, made = leaves(source.axes), leaves(result.axes)
    refuse_repeats(parsed, source, read)
    refuse_repeats(parsed, result, made)
    targets = tuple(i for i, axis in enumerate(read) if axis not in made or is_unit(axis))
    for axis in made:
        if axis not in read and not is_unit(axis):
            raise parsed.error(f"`{axis.render()}` is not in the input", result, axis)
    if any(axis in made for axis in leaves(source.weave.target_shape)):
        raise parsed.error(
            "an axis in brackets is folded away, so the output cannot have it", result
        )

    def build(graph: GraphBuilder, wires: Wires) -> Wires:
        wire = _through(graph, wires[0], splitting(source.axes))
        wire = graph.apply(lambda array: folding(fold, array, targets), wire)
        left = graph.wires[wire].shape
        order = roots.routed(made, left, [made.index(axis) for axis in left])
        return (_through(graph, wire, merging(result.axes) + order),)

    return Term(wired(parsed.dom, build)).configure(**sizes)


def _woven(
    operator: op.Operator, pattern: Pattern, types: Sequence[Datatype] = (), outputs: int = 1
) -> Term:
    """`operator` on the axes in brackets, repeated over the output's other axes."""
    (result,) = pattern.outputs
    degree = result.weave.tiled_shape
    refuse_repeats(pattern, result, degree)

    def operand(written: ArrayText, datatype: Datatype) -> Operand:
        tiled = written.weave.tiled_shape
        for axis in tiled:
            if axis not in degree and not is_unit(axis):
                cause = f"`{axis.render()}` is neither in brackets nor in the output"
                raise pattern.error(cause, written, axis)
        picks = [degree.index(axis) if axis in degree else None for axis in tiled]
        index_map = roots.routed(degree, tiled, picks)
        return Operand(written.datatype or datatype, written.weave, index_map)

    inputs = tuple(map(operand, pattern.inputs, types or [REAL] * len(pattern.inputs)))
    try:
        return Term(Broadcast(operator, degree, inputs, (result.weave,) * outputs, origin=here()))
    except BadTerm as error:
        raise pattern.error(f"{error}; targets are the axes in brackets") from None


def _positions_on(written: ArrayText) -> Datatype:
    return Datatype.below(total(axis.size for axis in written.weave.target_shape))


def concat(pattern: str, /, **sizes: SizeLike) -> Term:
    """Join arrays along the axis in brackets: `b [m], b [n] -> b [c]`; `c` is then `m + n`."""
    parsed = parse_pattern(pattern).shaped(None, (1,), "b [m], b [n] -> b [c]")
    joined = _woven(op.Concatenate(), parsed)
    parts = [axis for written in parsed.inputs for axis in written.weave.target_shape]
    (whole,) = parsed.outputs[0].weave.target_shape
    if whole.name and whole.render() not in sizes:
        if any(whole.name in part.size.variables for part in parts):
            raise parsed.error("the joined axis needs a name of its own", parsed.outputs[0], whole)
        if not whole.is_ellipsis:
            sizes = {whole.render(): total(part.size for part in parts).render(), **sizes}
    return joined.configure(**sizes)


def gather(pattern: str, /, **sizes: SizeLike) -> Term:
    """Read the axis in brackets at the positions in a second array: `[v] d, n -> n d`."""
    parsed = parse_pattern(pattern).shaped(2, (1,), "[v] d, n -> n d")
    return _woven(op.Gather(), parsed, (REAL, _positions_on(parsed.inputs[0]))).configure(**sizes)


def scatter_add(pattern: str, /, **sizes: SizeLike) -> Term:
    """Sum values at the positions in a second array: `[n] d, [n] -> [v] d`."""
    parsed = parse_pattern(pattern).shaped(2, (1,), "[n] d, [n] -> [v] d")
    types = REAL, _positions_on(parsed.outputs[0])
    return _woven(op.ScatterAdd(), parsed, types).configure(**sizes)


def topk(pattern: str, /, **sizes: SizeLike) -> Term:
    """The largest elements and their positions, as two arrays: `b [n] -> b [k]`."""
    parsed = parse_pattern(pattern).shaped(1, (1,), "b [n] -> b [k]")
    return _woven(op.TopK(), parsed, outputs=2).configure(**sizes)


def fraction(value: object, what: str) -> Fraction:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = roots.exact(value if isinstance(value, int | Fraction) else float(value))
        if isinstance(number, Fraction):
            return number
    raise BadInput(f"{what} must be a finite number, not {value!r}")


def dropout(rate: float | Fraction, /) -> Term:
    """A kernel on one number: 0 with probability `rate`, else divided by `1 - rate`."""
    return Term(roots.pointwise(op.Dropout(fraction(rate, "a dropout rate")), Array(REAL, ())))


def categorical(pattern: str = "[v]", /, **sizes: SizeLike) -> Term:
    """A position on the axis in brackets, drawn in proportion to the elements."""
    array, targets = marked_array(pattern, "b [v]")
    if len(targets) != 1:
        raise parse_pattern(pattern).error("put one axis in brackets, as in `b [v]`")
    return Term(roots.along(op.Categorical(), array, targets)).configure(**sizes)


def noise(
    axes: str = "", /, *, law: Literal["normal", "uniform"] = "normal", **sizes: SizeLike
) -> Term:
    """Independent reals: standard `normal`, or `uniform` on [0, 1)."""
    if law not in (laws := ("normal", "uniform")):
        raise BadInput(f"unknown law `{law}`{suggestion(str(law), laws)}")
    return Term(roots.source(op.Noise(law), parse_array(axes).axes)).configure(**sizes)


def constant(value: Scalar, axes: str = "", /, **sizes: SizeLike) -> Term:
    """An array filled with a boolean, a number or a traced size."""
    return Term(roots.constant(literal(value), parse_array(axes).axes)).configure(**sizes)


def coordinate(axis: str, /, **sizes: SizeLike) -> Term:
    """The positions of one axis, as integers."""
    axes: Sequence[Axis] = parse_array(axis).axes
    if len(axes) != 1:
        raise parse_pattern(axis).error("expected one axis")
    return Term(roots.coordinate(axes[0])).configure(**sizes)
