"""Convolution and pooling on tensors, for generated code to call. This module needs only torch.

Tensors are batch, channels, then one to three spatial axes. Nothing is empty, and strides and
dilations are positive. A read outside the input gives `fill`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from weaves.runtime.helpers.indexing import padded

Slide: TypeAlias = tuple[int, int, int, int, int]
"""The numbers of outputs and of taps, the stride, the dilation, and the first position read."""


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    slides: Sequence[Slide],
    fill: float,
) -> Tensor:
    x, padding, strides, dilations = convolution_frame(x, slides, fill)
    if not any(padding) and _overruns_onednn(weight):
        x = x[tuple(slice(None, None, step) for step in (1, 1, *strides))]
        strides = [1] * len(strides)
    kernel = (functional.conv1d, functional.conv2d, functional.conv3d)[len(slides) - 1]
    return kernel(x, weight, bias, strides, padding, dilations, groups)


def convolve_then(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    slides: Sequence[Slide],
    fill: float,
    residual: Tensor | None,
    rectify: bool,
) -> Tensor:
    """A convolution, plus `residual`, and then rectified. It writes over its own result."""
    result = convolve(x, weight, bias, groups, slides, fill)
    result = result if residual is None else result.add_(residual)
    return result.relu_() if rectify else result


def convolution_frame(
    x: Tensor, slides: Sequence[Slide], fill: float
) -> tuple[Tensor, list[int], list[int], list[int]]:
    """The input, padding, strides and dilations to give to a kernel."""
    _, strides, dilations = geometry_of(slides)
    return *_framed(x, slides, fill, native=fill == 0), strides, dilations


def max_pool(x: Tensor, slides: Sequence[Slide], fill: float) -> Tensor:
    taps, strides, dilations = geometry_of(slides)
    native = fill == -math.inf and max(dilations) == 1 and _pools_natively(x, slides)
    x, padding = _framed(x, slides, fill, native)
    kernel = (functional.max_pool1d, functional.max_pool2d, functional.max_pool3d)[len(slides) - 1]
    result: Tensor = kernel(x, taps, strides, padding, dilations)
    return result


def sum_pool(x: Tensor, slides: Sequence[Slide], fill: float) -> Tensor:
    """The sum of each window, which is not dilated."""
    if len(slides) == 1:  # only the other kernels let the divisor be chosen
        return sum_pool(x.unsqueeze(2), [(1, 1, 1, 1, 0), *slides], fill).squeeze(2)
    taps, strides, _ = geometry_of(slides)
    x, padding = _framed(x, slides, fill, native=fill == 0 and _pools_natively(x, slides))
    if len(slides) == 2:
        return functional.avg_pool2d(x, taps, strides, padding, divisor_override=1)
    wide = x.to(torch.promote_types(x.dtype, torch.float32))  # the CPU has no 16-bit kernel
    return functional.avg_pool3d(wide, taps, strides, padding, divisor_override=1).to(x.dtype)


def geometry_of(slides: Sequence[Slide]) -> tuple[list[int], list[int], list[int]]:
    """The taps, strides and dilations. A step that is never taken may be of any size, so is 1."""
    return (
        [taps for _, taps, _, _, _ in slides],
        [stride if outputs > 1 else 1 for outputs, _, stride, _, _ in slides],
        [dilation if taps > 1 else 1 for _, taps, _, dilation, _ in slides],
    )


def _overruns_onednn(weight: Tensor) -> bool:
    """With a stride and channels last, the kernel for its gradient writes past its workspace.

    That takes one tap, and fewer channels than a vector holds: oneDNN's issue 6035.
    """
    return all(taps == 1 for taps in weight.shape[2:]) and weight.shape[1] < 16


def _pools_natively(x: Tensor, slides: Sequence[Slide]) -> bool:
    """Pooling pads by at most half a window, and wants the window to fit without it."""
    return all(-2 * first <= taps <= n for (_, taps, _, _, first), n in zip(slides, x.shape[2:]))


def _framed(
    x: Tensor, slides: Sequence[Slide], fill: float, native: bool
) -> tuple[Tensor, list[int]]:
    """An input, and the kernel's own even padding, that give exactly the windows of `slides`."""
    shape, rows, padding = frame_of(x.shape, slides, native)
    if shape == list(x.shape) and not any(offset for offset, _ in rows):
        return x, padding
    return padded(x, shape, rows, fill), padding


def frame_of(
    extents: Sequence[int], slides: Sequence[Slide], native: bool
) -> tuple[list[int], list[tuple[int, dict[int, int]]], list[int]]:
    """The shape of that input, the rows that read it, and that padding."""
    rows: list[tuple[int, dict[int, int]]] = [(0, {0: 1}), (0, {1: 1})]
    shape, padding = list(extents[:2]), []
    for slide, taps, stride, dilation, n in zip(slides, *geometry_of(slides), extents[2:]):
        outputs, first = slide[0], slide[4]
        span = stride * (outputs - 1) + dilation * (taps - 1) + 1
        fits = (first == 0 or (native and first < 0)) and 0 <= n - 2 * first - span < stride
        rows.append((0 if fits else first, {len(shape): 1}))
        shape.append(n if fits else span)
        padding.append(-first if fits else 0)
    return shape, rows, padding
