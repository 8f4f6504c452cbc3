"""The category A: maps between the coordinates of shapes.

A map goes from the coordinates of a result (`dom`) to those of the array that it reads (`cod`).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias, assert_never

from weaves.spec.arrays import Number, Shape
from weaves.spec.errors import BadTerm
from weaves.spec.sizes import ONE, ZERO, Size


@dataclass(frozen=True, slots=True)
class Row:
    """`strides · p + offset`, at a coordinate `p`."""

    strides: tuple[Size, ...]
    offset: Size = ZERO

    @staticmethod
    def of(rank: int, strides: dict[int, Size], offset: Size = ZERO) -> Row:
        return Row(tuple(strides.get(i, ZERO) for i in range(rank)), offset)

    def used(self) -> Iterator[tuple[int, Size]]:
        """The positions that this row depends on, with their strides."""
        return ((i, stride) for i, stride in enumerate(self.strides) if stride != ZERO)

    def inside(self, size: Size) -> tuple[Row, Row]:
        """The guard under which this row is a position on an axis of `size`."""
        return self, Row(tuple(-stride for stride in self.strides), size - 1 - self.offset)


@dataclass(frozen=True, slots=True)
class Route:
    """[T-ROUTE] Pair axis `j` of `cod` with axis `picks[j]` of `dom`; one of size 1 stretches.

    A pick of `None` pairs with nothing, and so needs an axis of size 1.
    """

    dom: Shape
    cod: Shape
    picks: tuple[int | None, ...]

    def __post_init__(self) -> None:
        known = all(pick is None or 0 <= pick < len(self.dom) for pick in self.picks)
        if len(self.picks) != len(self.cod) or not known:
            raise BadTerm("a route must pick one axis of its domain for each of its codomain")

    @staticmethod
    def picking(dom: Shape, picks: tuple[int, ...]) -> Route:
        return Route(dom, tuple(dom[pick] for pick in picks), picks)


@dataclass(frozen=True, slots=True)
class Affine:
    """[T-AFFINE] `p ↦ M p + v`, where every row of `guard` is at least 0; elsewhere, `fill`."""

    dom: Shape
    cod: Shape
    rows: tuple[Row, ...]
    guard: tuple[Row, ...] = ()
    fill: Number = Fraction(0)

    def __post_init__(self) -> None:
        if len(self.rows) != len(self.cod):
            raise BadTerm("an affine map needs one row for each axis of its codomain")
        if any(len(row.strides) != len(self.dom) for row in self.rows + self.guard):
            raise BadTerm("a row needs one stride for each axis of its map's domain")
        if isinstance(self.fill, float) and not math.isinf(self.fill):
            raise BadTerm("a fill value must be a fraction or an infinity")


@dataclass(frozen=True, slots=True)
class Merge:
    """[T-MERGE] The inverse of `split`, which must be a bijection."""

    split: Affine

    def __post_init__(self) -> None:
        if self.split.guard:
            raise BadTerm("a guarded map has no inverse")

    @property
    def dom(self) -> Shape:
        return self.split.cod

    @property
    def cod(self) -> Shape:
        return self.split.dom


Step: TypeAlias = Route | Affine | Merge
IndexMap: TypeAlias = tuple[Step, ...]
"""Steps applied to a coordinate from first to last. With none, the identity."""


def row_major(parts: Shape, wholes: Shape, counts: tuple[int, ...]) -> Affine:
    """The split of each axis of `wholes` into the next `counts[j]` axes of `parts`."""
    rows, end = [], 0
    for count in counts:
        start, end = end, end + count
        strides, stride = {}, ONE
        for i in reversed(range(start, end)):
            strides[i], stride = stride, stride * parts[i].size
        rows.append(Row.of(len(parts), strides))
    return Affine(parts, wholes, tuple(rows))


def lifted_step(axes: Shape, step: Step) -> Step:
    """The product of the identity on `axes` with `step`."""
    match step:
        case Route(dom, cod, picks):
            moved = (None if pick is None else pick + len(axes) for pick in picks)
            return Route(axes + dom, axes + cod, (*range(len(axes)), *moved))
        case Affine():
            return _lifted_affine(axes, step)
        case Merge(split):
            return Merge(_lifted_affine(axes, split))
        case _:
            assert_never(step)


def _lifted_affine(axes: Shape, step: Affine) -> Affine:
    def widened(rows: tuple[Row, ...]) -> tuple[Row, ...]:
        return tuple(Row((ZERO,) * len(axes) + row.strides, row.offset) for row in rows)

    kept = tuple(Row.of(len(axes + step.dom), {i: ONE}) for i in range(len(axes)))
    rows, guard = kept + widened(step.rows), widened(step.guard)
    return replace(step, dom=axes + step.dom, cod=axes + step.cod, rows=rows, guard=guard)
