"""Convolution and pooling: a window reindexing, then a contraction or a reduction."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias

from weaves.spec import roots
from weaves.spec.arrays import Axis, Number, Shape, volume
from weaves.spec.conditions import TRUE, Condition, all_of, at_least, equal
from weaves.spec.errors import BadInput
from weaves.spec.hypergraph import GraphBuilder, Wires, wired
from weaves.spec.nodes import Require
from weaves.spec.origins import here
from weaves.spec.shorthand.configuration import SizeLike, as_axis
from weaves.spec.shorthand.folds import folding
from weaves.spec.shorthand.layers import combined, layer, new_weight
from weaves.spec.shorthand.operations import marked_array
from weaves.spec.shorthand.patterns import parse_pattern
from weaves.spec.shorthand.term import Term
from weaves.spec.sizes import ONE, ZERO, Size
from weaves.spec.strides import Affine, Merge, Row, row_major

PerAxis: TypeAlias = SizeLike | Sequence[SizeLike]


@dataclass(frozen=True)
class Window:
    """How a kernel slides along one axis."""

    axis: Axis
    kernel: Axis
    stride: Size
    padding: Size
    dilation: Size

    @property
    def slack(self) -> Size:
        """How far the kernel can move within the padded axis."""
        return self.axis.size + 2 * self.padding - self.dilation * (self.kernel.size - 1) - 1

    @property
    def output(self) -> Axis:
        size = self.slack // self.stride + 1
        return self.axis if size == self.axis.size else Axis(size)


def _windows(axes: Shape, **options: PerAxis) -> list[Window]:
    columns = []
    for name, value in options.items():
        values = list(value) if isinstance(value, tuple | list) else [value] * len(axes)
        if len(values) != len(axes):
            raise BadInput(f"`{name}` has {len(values)} entries for {len(axes)} axes")
        columns.append([as_axis(entry, f"`{name}`") for entry in values])  # type: ignore[arg-type]
    return [Window(a, k, s.size, p.size, d.size) for a, k, s, p, d in zip(axes, *columns)]


def _require(graph: GraphBuilder, condition: Condition, message: str) -> None:
    if condition != TRUE:
        graph.add(Require(condition, message, origin=here()), ())


def _slide(
    graph: GraphBuilder, wire: int, windows: dict[int, Window], fill: Number, groups: Shape = ()
) -> int:
    """`wire` with each window's axis made its output axis, and the kernel axes last.

    With `groups`, the axis before the first window is split into those two axes.
    """
    array = graph.wires[wire]
    for w in windows.values():
        positive = (at_least(size, 1) for size in (w.kernel.size, w.stride, w.dilation))
        message = "kernel, stride and dilation must be positive, and padding not negative"
        _require(graph, all_of(*positive, at_least(w.padding, 0)), message)
        _require(graph, at_least(w.slack, 0), "the kernel must fit in the padded input")
    dom: list[Axis] = []
    formulas: list[tuple[dict[int, Size], Size]] = []
    taps = len(array.shape) + bool(groups)
    for i, axis in enumerate(array.shape):
        if window := windows.get(i):
            tap = taps + list(windows).index(i)
            formulas.append(({len(dom): window.stride, tap: window.dilation}, -window.padding))
            dom.append(window.output)
        elif groups and i + 1 == min(windows):
            formulas.append(({len(dom): groups[1].size, len(dom) + 1: ONE}, ZERO))
            dom += groups
        else:
            formulas.append(({len(dom): ONE}, ZERO))
            dom.append(axis)
    dom += [window.kernel for window in windows.values()]
    rows = tuple(Row.of(len(dom), *formula) for formula in formulas)
    padded = (i for i, window in windows.items() if window.padding != ZERO)
    guard = tuple(side for i in padded for side in rows[i].inside(array.shape[i].size))
    affine = Affine(tuple(dom), array.shape, rows, guard, fill if guard else Fraction(0))
    return graph.apply(lambda x: roots.reindexing(x, (affine,)), wire)


def conv(
    pattern: str,
    /,
    *,
    kernel: PerAxis,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: SizeLike = 1,
    bias: bool = True,
    **sizes: SizeLike,
) -> Term:
    """A convolution from `c h w -> f`: channels and spatial axes, to output channels.

    With axes before the channels, put the spatial ones in brackets: `b c [h w] -> f`.
    """
    parsed = parse_pattern(pattern).shaped(1, (1,), "c h w -> f")
    (array,), (source,), (result,) = parsed.dom, parsed.inputs, parsed.outputs
    spatial = source.weave.targets or tuple(range(1, len(array.shape)))
    if not spatial or not spatial[0] or spatial != tuple(range(spatial[0], len(array.shape))):
        raise parsed.error("expected a channel axis, and then the spatial axes", source)
    if len(result.axes) != 1:
        raise parsed.error("give only the output channels; the other axes follow", result)
    at, (features,) = spatial[0] - 1, result.axes
    options = {"kernel": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    windows = _windows(array.shape[at + 1 :], **options)
    group, channels = as_axis(groups, "`groups`"), array.shape[at]
    grouped = group.size != ONE
    inner = Axis(channels.size // group.size) if grouped else channels
    outer = (group, Axis(features.size // group.size)) if grouped else (features,)
    taps, outputs = tuple(w.kernel for w in windows), tuple(w.output for w in windows)
    fan_in = volume((inner, *taps))

    def build(graph: GraphBuilder, wires: Wires) -> Wires:
        divides = (equal(axis.size % group.size, 0) for axis in (channels, features))
        message = "the groups must divide the input and the output channels"
        _require(graph, all_of(at_least(group.size, 1), *divides), message)
        split = (group, inner) if grouped else ()
        x = _slide(graph, wires[0], dict(zip(spatial, windows)), Fraction(0), split)
        w = new_weight(graph, "weight", (features, inner, *taps), "uniform", fan_in)
        if grouped:
            w = graph.apply(lambda a: roots.reindexing(a, (_split_at(a.shape, 0, outer),)), w)
        batch, shared = list(range(at)), ["group"] * grouped
        places, summed = ([(kind, i) for i in spatial] for kind in ("out", "tap"))
        labels: list[list[object]] = [
            [*batch, *shared, "in", *places, *summed],
            [*shared, "feature", "in", *summed],
        ]
        kept, shape = [*batch, *shared, "feature", *places], array.shape[:at] + outer + outputs
        y = graph.apply(lambda *xs: roots.contraction(xs, labels, kept, shape), x, w)
        if grouped:
            merge = Merge(_split_at((*array.shape[:at], features, *outputs), at, outer))
            y = graph.apply(lambda a: roots.reindexing(a, (merge,)), y)
        if bias:
            y = combined(
                graph, "add", y, new_weight(graph, "bias", (features,), "uniform", fan_in), (at,)
            )
        return (y,)

    return layer("conv", wired((array,), build), sizes)


def _split_at(shape: Shape, at: int, parts: Shape) -> Affine:
    counts = tuple(len(parts) if i == at else 1 for i in range(len(shape)))
    return row_major(shape[:at] + parts + shape[at + 1 :], shape, counts)


def pool(
    pattern: str,
    fold: Literal["max", "mean"] = "max",
    /,
    *,
    kernel: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    **sizes: SizeLike,
) -> Term:
    """The `max` or `mean` of windows along the axes in brackets: `c [h w]`.

    The stride is the kernel's size unless given, and a mean counts the padding, as in PyTorch.
    """
    if fold not in ("max", "mean"):
        raise BadInput(f"pooling takes `max` or `mean`, not {fold!r}")
    array, spatial = marked_array(pattern, "c [h w]")
    step = kernel if stride is None else stride
    options = {"kernel": kernel, "stride": step, "padding": padding, "dilation": dilation}
    windows = dict(zip(spatial, _windows(tuple(array.shape[i] for i in spatial), **options)))
    taps = tuple(range(len(array.shape), len(array.shape) + len(spatial)))

    def build(graph: GraphBuilder, wires: Wires) -> Wires:
        fill = -math.inf if fold == "max" else Fraction(0)
        return (
            graph.apply(lambda x: folding(fold, x, taps), _slide(graph, wires[0], windows, fill)),
        )

    return layer("pool", wired((array,), build), sizes)
