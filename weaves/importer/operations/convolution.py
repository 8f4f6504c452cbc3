"""Convolutions, plain and transposed."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import torch

from weaves.importer import algebra, movement, views
from weaves.importer.operations.demands import (
    follow_only,
    image_format,
    laid,
    need_one_dtype,
    need_rank,
    need_shape,
    not_implemented,
    per_axis,
    positive,
    refuse,
)
from weaves.importer.operations.products import added
from weaves.importer.operations.sliding import Slide, windows
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.registry import operation
from weaves.importer.values import Extent, Value
from weaves.spec.arrays import UNIT, Axis
from weaves.spec.conditions import TRUE, all_of, any_of, at_least, at_most, equal
from weaves.spec.sizes import ONE, ZERO, Size


def _check(count: int, x: Value, weight: Value, bias: Value | None, groups: Size) -> None:
    path = current()
    need_rank(x, "the input", count + 1, count + 2)
    need_rank(weight, "the weight", count + 2)
    path.need(positive(groups), "`groups` must be positive")
    path.need(
        all_of(at_least(weight.sizes[0], groups), equal(weight.sizes[0] % groups, 0)),
        f"`groups` must divide the first axis of the weight {weight}",
    )
    follow_only(positive(*weight.sizes[1:]), "with an empty weight")
    if not path.knows(positive(*x.sizes[-count:])):
        follow_only(positive(*x.sizes[:-count]), "on an empty batch of empty images")
        path.need(positive(*x.sizes[-count:]), f"the input {x} has an empty spatial axis")
    need_one_dtype(x, weight, bias)
    if x.dtype == torch.bool:
        not_implemented(x)


def _steps(count: int, stride: Any, dilation: Any) -> tuple[tuple[Size, ...], tuple[Size, ...]]:
    strides, dilations = per_axis(stride, count, "stride"), per_axis(dilation, count, "dilation")
    current().need(positive(*strides, *dilations), "stride and dilation must be positive")
    return strides, dilations


def _padding(count: int, padding: Any, name: str = "padding") -> tuple[Size, ...]:
    amounts = per_axis(padding, count, name)
    current().need(all_of(*(at_least(p, 0) for p in amounts)), f"`{name}` must not be negative")
    return amounts


def _convolved(
    x: Value, weight: Value, slides: Sequence[Slide], groups: Size, features: Axis
) -> Value:
    """`weight` has the axes: group (if there are several), feature, channel, and the taps."""
    at, grouped = x.rank - len(slides) - 1, groups != ONE
    shared = ["group"] * grouped
    places, taps = ([(kind, i) for i in range(len(slides))] for kind in ("place", "tap"))
    labels: list[list[Hashable]] = [
        [*range(at), *shared, "channel", *places, *taps],
        [*shared, "feature", "channel", *taps],
    ]
    read = windows(x, slides, groups=(weight.dims[0], weight.dims[2]) if grouped else ())
    outputs = tuple(slide.output for slide in slides)
    dims = (*x.dims[:at], *weight.dims[: 1 + grouped], *outputs)
    y = algebra.contracted((read, weight), labels, [*range(at), *shared, "feature", *places], dims)
    return movement.reshaped(y, (*x.dims[:at], features, *outputs))


def _finished(y: Value, x: Value, weight: Value, bias: Value | None) -> Value:
    count = weight.rank - 2
    if bias:
        need_shape(bias, (y.dims[-count - 1],), "the bias")
        y = added(y, movement.routed(bias, (*bias.dims, *[UNIT] * count), [0]))
    if x.layout.plain and weight.layout.plain:
        return views.fresh(y)
    # The kernels see a batch of images, to which these unit axes are added.
    units = [0] * (x.rank < weight.rank) + [2] * (count == 1)
    image, result = views.contiguous(x) if count == 1 else x, y
    for at in units:
        image, result = views.unsqueeze(image, at), movement.with_unit(result, at)
    kernel, size = views.unsqueeze(weight, 2) if count == 1 else weight, y.numel
    whole = image_format(
        result, image, kernel, known=lambda: count < 3 and current().decide(positive(size))
    )
    return laid(y, views.squeeze(whole, units).layout)


def convolution(
    count: int,
    input: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Extent = 1,
) -> Value:
    path, groups = current(), Size.of(groups)
    if bias and bias.dtype != input.dtype and isinstance(padding, str):
        refuse("with a bias of another dtype, which only some kernels refuse")
    _check(count, input, weight, bias, groups)
    channels, each = input.dims[-count - 1], weight.dims[1]
    wanted = each if groups == ONE else Axis(each.size * groups)
    matched(channels, wanted, "the input's channels and the weight's")
    strides, dilations = _steps(count, stride, dilation)
    if not input.dtype.is_floating_point and input.dtype != torch.int64 and set(dilations) != {ONE}:
        refuse("with dilation on narrow integers")
    spans = [d * (k - 1) for d, k in zip(dilations, weight.sizes[2:])]
    if padding == "same":
        path.need(all_of(*(equal(s, 1) for s in strides)), "padding `same` needs a stride of 1")
        sides = [(span // 2, span) for span in spans]
    elif isinstance(padding, str) and padding != "valid":
        path.fail(f"`{padding}` is not a kind of padding")
    else:
        sides = [(p, 2 * p) for p in _padding(count, 0 if padding == "valid" else padding)]
    slides = []
    for axis, k, s, d, (before, extra) in zip(
        input.dims[-count:], weight.sizes[2:], strides, dilations, sides
    ):
        slack = axis.size + extra - d * (k - 1) - 1
        path.need(at_least(slack, 0), f"the kernel must fit in the padded axis `{axis.render()}`")
        size = slack // s + 1
        output = axis if size == axis.size else Axis(size)
        slides.append(Slide(output, k, s, d, before, extra != ZERO))
    features, split = weight.dims[0], weight
    if groups != ONE:
        split = movement.reshaped(weight, (groups, features.size // groups, *weight.dims[1:]))
    return _finished(_convolved(input, split, slides, groups, features), input, weight, bias)


def transposed_convolution(
    count: int,
    input: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: Extent = 1,
    dilation: Any = 1,
) -> Value:
    """A convolution with the flipped kernel, over the input with zeros between its elements."""
    path, groups = current(), Size.of(groups)
    if bias and bias.dtype != input.dtype:
        refuse("with a bias of another dtype, which only some kernels refuse")
    _check(count, input, weight, bias, groups)
    follow_only(positive(*input.sizes[-count - 1 :]), "on empty samples")
    filled = path.decide(positive(*input.sizes))  # an empty batch never reaches a kernel
    if not input.dtype.is_floating_point and input.dtype != torch.int64:
        not_implemented(input)
    matched(input.dims[-count - 1], weight.dims[0], "the input's channels and the weight's")
    strides, dilations = _steps(count, stride, dilation)
    pads, extras = _padding(count, padding), _padding(count, output_padding, "output_padding")
    slides, spread = [], input
    for at, k, s, d, p, extra in zip(
        range(input.rank - count, input.rank), weight.sizes[2:], strides, dilations, pads, extras
    ):
        axis = input.dims[at]
        path.need(
            any_of(at_most(extra + 1, s), at_most(extra + 1, d)) if filled else TRUE,
            "`output_padding` must be smaller than the stride or the dilation",
        )
        size = (axis.size - 1) * s - 2 * p + d * (k - 1) + extra + 1
        least = int(filled and input.dtype in (torch.float64, torch.int64))
        path.need(at_least(size, least), f"the output for axis `{axis.render()}` would be empty")
        if filled:
            follow_only(positive(size), "to an empty output, which only some kernels refuse")
        slides.append(Slide(Axis(size), k, ONE, d, d * (k - 1) - p, True))
        spread = spread if s == ONE else _spaced(spread, at, s)
    each, grouped = weight.sizes[0] // groups, groups != ONE
    dims = (*[groups] * grouped, weight.sizes[1], each, *weight.sizes[2:])
    formulas: list[movement.Formula] = [
        ({0: each, 2: 1} if grouped else {1: 1}, 0),
        ({int(grouped): 1}, 0),
        *(({i: -1}, k - 1) for i, k in enumerate(weight.sizes[2:], 2 + grouped)),
    ]
    flipped = movement.reindexed(weight, dims, formulas)
    features = Axis(weight.sizes[1] * groups) if grouped else weight.dims[1]
    return _finished(_convolved(spread, flipped, slides, groups, features), input, weight, bias)


def _spaced(x: Value, at: int, step: Size) -> Value:
    """`x` with `step - 1` zeros after each element along `at`."""
    before, after = x.dims[:at], x.dims[at + 1 :]
    dims, single = (*before, x.dims[at], Axis(step), *after), movement.with_unit(x, at + 1)
    apart = movement.reindexed(single, dims, movement.kept(single.rank), padded=[at + 1])
    return movement.reshaped(apart, (*before, Axis(x.sizes[at] * step), *after))


for _count in (1, 2, 3):
    operation(f"conv{_count}d", layout="own")(partial(convolution, _count))
    operation(f"conv_transpose{_count}d", layout="own")(partial(transposed_convolution, _count))
