"""Windows that slide over a tensor's last axes, in the form that the runtime fuses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from weaves.importer import movement
from weaves.importer.values import Value
from weaves.spec.arrays import Axis, Shape
from weaves.spec.sizes import ONE, Size


@dataclass(frozen=True)
class Slide:
    """Place `o` of `output` reads the positions `stride*o + dilation*tap - before`."""

    output: Axis
    kernel: Size
    stride: Size
    dilation: Size
    before: Size
    padded: bool
    """Whether some of those may lie outside the axis."""


def windows(x: Value, slides: Sequence[Slide], fill: float = 0, groups: Shape = ()) -> Value:
    """`x` with its last axes made the outputs of `slides`, and an axis of taps after them for each.

    With `groups`, the axis before those is split into these two.
    """
    first = x.rank - len(slides)
    lead = (*x.dims[: first - 1], *groups) if groups else x.dims[:first]
    formulas = movement.kept(first)
    if groups:
        formulas[-1] = {first - 1: groups[1].size, first: ONE}, 0
    for i, slide in enumerate(slides, len(lead)):
        formulas.append(({i: slide.stride, i + len(slides): slide.dilation}, -slide.before))
    dims = (*lead, *(s.output for s in slides), *(Axis(s.kernel) for s in slides))
    padded = [first + i for i, slide in enumerate(slides) if slide.padded]
    return movement.reindexed(x, dims, formulas, fill=fill, padded=padded)
