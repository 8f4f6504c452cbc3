"""`torch.einsum`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from weaves.importer import algebra, layouts, movement, views
from weaves.importer.layouts import Laid, Layout, Placement, Sizes
from weaves.importer.operations.demands import laid, refuse
from weaves.importer.pairing import broadcast_dims, matched
from weaves.importer.path import current
from weaves.importer.registry import operation
from weaves.importer.values import Value
from weaves.spec.arrays import Axis
from weaves.spec.sizes import ONE, Size, total

Label: TypeAlias = str | int
"""A letter, or a place within `...` counted from its end."""
_SUBSCRIPTS = re.compile(r"([A-Za-z ]*)(\.\.\.)?([A-Za-z ]*)")


def _parts(text: str) -> tuple[list[str], bool, list[str]]:
    if not (found := _SUBSCRIPTS.fullmatch(text)):
        current().fail(f"`{text}` is not made of letters and at most one `...`")
    return list(found[1].replace(" ", "")), bool(found[2]), list(found[3].replace(" ", ""))


def _labels(text: str, x: Value) -> list[Label]:
    before, dots, after = _parts(text)
    spare = x.rank - len(before) - len(after)
    labels: list[Label] = [*before, *range(-spare, 0), *after]
    if spare < 0 or (spare and not dots):
        if any(dim.is_ellipsis for dim in x.dims):
            refuse("where it depends on how many axes `...` stands for")
        current().fail(f"the subscripts `{text.strip()}` do not fit the {x.rank} dimensions of {x}")
    if any(dim.is_ellipsis and isinstance(label, str) for label, dim in zip(labels, x.dims)):
        refuse("where it depends on how many axes `...` stands for")
    return labels


def _output(text: str | None, rows: Sequence[list[Label]]) -> list[Label]:
    used = [label for row in rows for label in row]
    dotted = sorted({label for label in used if isinstance(label, int)})
    if text is None:
        return [*dotted, *sorted(x for x in used if isinstance(x, str) and used.count(x) == 1)]
    before, dots, after = _parts(text)
    kept: list[Label] = [*before, *dotted * dots, *after]
    if len(set(kept)) < len(kept) or not set(kept) <= set(used):
        current().fail(f"each subscript of the output `{text.strip()}` must be an input's, once")
    return kept


def _diagonal(x: Value, row: list[Label], order: list[Label]) -> Value:
    """A view of `x` with one axis for each label in `order`."""
    axes: dict[Label, Axis] = {}
    for label, dim in zip(row, x.dims):
        axes[label] = matched(axes.get(label, dim), dim, f"the axes labelled `{label}`")

    def place(strides: Sizes, offset: Size) -> Placement:
        sums = (total(s for s, own in zip(strides, row) if own == label) for label in order)
        return Placement(tuple(sums), offset)

    dims, picks = [axes[label] for label in order], [order.index(label) for label in row]
    return views.view_of(x, lambda y: movement.routed(y, dims, picks), place, plain=row == order)


@operation("einsum", layout="own", any_rank=True)
def einsum(equation: str, tensors: Sequence[Value], *, path: Any = None) -> Value:
    left, arrow, right = equation.partition("->")
    if len(texts := left.split(",")) != len(tensors):
        current().fail(f"the equation has {len(texts)} operands, but {len(tensors)} are given")
    given = [_labels(text, x) for text, x in zip(texts, tensors)]
    kept = _output(right if arrow else None, given)
    rows = [list(dict.fromkeys(row)) for row in given]
    if len(rows) == 1 and set(rows[0]) == set(kept):
        return _diagonal(tensors[0], given[0], kept)
    if len({x.dtype for x in tensors}) > 1 or tensors[0].dtype == torch.bool:
        refuse("on booleans or mixed dtypes")  # what PyTorch does depends on which sizes are 1
    operands = [x if a == b else _diagonal(x, a, b) for x, a, b in zip(tensors, given, rows)]
    axes: dict[Label, Axis] = {}
    for x, row in zip(operands, rows):
        for label, dim in zip(row, x.dims):
            (axes[label],) = broadcast_dims([(axes.get(label, dim),), (dim,)])
    uses = [label for row in rows for label in row if label not in kept]
    dtype = tensors[0].dtype
    if not dtype.is_floating_point and dtype != torch.int64 and uses:
        refuse("with sums of narrow integers")
    stretched = []
    for x, row in zip(operands, rows):
        dims = [dim if label in kept else axes[label] for label, dim in zip(row, x.dims)]
        stretched.append(x if tuple(dims) == x.dims else movement.stretched(x, dims))
    result = algebra.contracted(stretched, rows, kept, [axes[label] for label in kept])
    if len(operands) != 2:
        return laid(result, layouts.unknown_layout("einsum"))
    first, second = (
        (dict(zip(row, x.sizes)), x.layout) for x, row in zip(operands, rows, strict=True)
    )
    summed, sizes = [label for label in axes if label not in kept], result.sizes
    dense = _in_order(first, second, kept)
    return laid(result, Layout(lambda: _placement(first, second, kept, summed, sizes), dense))


_Labelled: TypeAlias = tuple[dict[Label, Size], Layout]


def _in_order(a: _Labelled, b: _Labelled, kept: list[Label]) -> bool:
    """Whether the result is contiguous whichever sizes are 1, so that a `view` need not fork."""
    (left, one), (right, other) = a, b
    both = [label for label in left if label in right]
    own = [label for label in (*left, *right) if label not in both]
    return (
        one.plain
        and other.plain
        and all(left[label] == right[label] for label in both)
        and kept == [label for label in both if label in kept] + own
        and all([x for x in row if x in kept] == [x for x in kept if x in row] for row, _ in (a, b))
    )


def _placement(
    a: _Labelled, b: _Labelled, kept: list[Label], summed: list[Label], sizes: Sizes
) -> Placement:
    """PyTorch multiplies two operands with `bmm`, or with `mul` if they share no summed axis."""
    left, right = ({x for x, size in own.items() if not layouts.is_one(size)} for own, _ in (a, b))
    whole = (*sizes, *[ONE] * len(summed))
    if left & right & set(summed):
        both = [i for i, label in enumerate(kept) if label in left & right]
        rows = [i for i, label in enumerate(kept) if label in left - right]
        columns = [i for i, label in enumerate(kept) if label not in left]
        if rows and columns and columns[-1] < rows[0]:
            rows, columns = columns, rows
        order = [*both, *rows, *range(len(kept), len(whole)), *columns]
        strides = layouts.strides_in_order(whole, order[::-1])
    elif (left | right) & set(summed):
        return layouts.unknown_layout("einsum").placement
    else:
        labels = [*kept, *sorted(summed, key=lambda x: (isinstance(x, str), x))]
        strides = layouts.elementwise(whole, [_aligned(x, labels) for x in (a, b)]).strides
    return Placement((layouts.viewed(whole, strides, sizes) or ()) if summed else strides)


def _aligned(operand: _Labelled, labels: list[Label]) -> Laid:
    """The operand with a unit axis for each of `labels` that it lacks, in their order."""
    own, layout = operand
    strides = dict(zip(own, layout.strides))
    placement = Placement(tuple(strides.get(label, ONE) for label in labels))
    return tuple(own.get(label, ONE) for label in labels), Layout(lambda: placement)
