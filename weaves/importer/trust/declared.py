"""What a real run returned, held against the output that was declared."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor

from weaves.importer.trust.running import Run
from weaves.runtime.weights import kind_of
from weaves.spec.arrays import Datatype, Shape
from weaves.spec.shorthand.patterns import ArrayText
from weaves.spec.sizes import Var


def mismatch(run: Run, written: Sequence[ArrayText] | None) -> str:
    """How the outputs of `run` differ from those declared; empty if they do not."""
    if written is None or run.kind != "returned":
        return ""
    if len(run.outputs) != len(written):
        return f"{len(run.outputs)} tensors are returned, but the output has {len(written)}"
    sizes = run.point.sizes
    for tensor, text in zip(run.outputs, written):
        declared = f"but the output is declared `{text.array.render()}`"
        if not _fits(tuple(tensor.shape), text.axes, sizes, run.point.leading):
            return f"the result has the shape {list(tensor.shape)}, {declared}"
        if text.datatype and text.datatype.kind != kind_of(tensor):
            return f"the result is {tensor.dtype}, {declared}"
        if text.datatype and (stray := _stray(tensor, text.datatype, sizes)) is not None:
            return f"the result holds {stray}, {declared}"
    return ""


def _fits(
    shape: tuple[int, ...], axes: Shape, sizes: dict[Var, int], leading: tuple[int, ...] | None
) -> bool:
    """A name that no input has is added to `sizes`, with the size that it first meets."""
    if (at := next((i for i, axis in enumerate(axes) if axis.is_ellipsis), None)) is not None:
        end = at + len(shape) - len(axes) + 1
        if end < at:
            return False
        if (group := axes[at].size).variables <= sizes.keys():
            if shape[at:end] != ((group.evaluate(sizes),) if leading is None else leading):
                return False
        shape, axes = shape[:at] + shape[end:], axes[:at] + axes[at + 1 :]
    for size, axis in zip(shape, axes):
        if axis.size.var:
            sizes.setdefault(axis.size.var, size)
    known = ((n, a.size) for n, a in zip(shape, axes) if a.size.variables <= sizes.keys())
    return len(shape) == len(axes) and all(n == size.evaluate(sizes) for n, size in known)


def _stray(tensor: Tensor, datatype: Datatype, sizes: dict[Var, int]) -> int | None:
    """An element that is outside the bounds."""
    for bound, end, sign in ((datatype.low, Tensor.min, -1), (datatype.high, Tensor.max, 1)):
        if bound and bound.variables <= sizes.keys() and tensor.numel() and not tensor.is_meta:
            if sign * (element := int(end(tensor))) > sign * bound.evaluate(sizes):
                return element
    return None
