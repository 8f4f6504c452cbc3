"""Pictures made of several parts: text, diagrams and grids, one below another."""

from __future__ import annotations

from collections.abc import Sequence

from weaves.diagrams.canvas import Canvas, Shape, line, paragraph, stacked
from weaves.diagrams.figure import Marks, figure_of
from weaves.diagrams.figure.model import Detail
from weaves.diagrams.layout import lay_out
from weaves.diagrams.painting import paint
from weaves.diagrams.text import Font
from weaves.spec.caching import collector_paused
from weaves.spec.nodes import Node

MARGIN = 12
TEXT_WIDTH = 560
"""The room that text has, if the diagram is no wider."""
MOST_WIDTH = 1100
_NOTE_WIDTH = 420
_LEGEND = Font(11, formula=True)


@collector_paused()
def diagram(
    node: Node, marks: Marks, colour: str, depth: int | None, detail: Detail, width: float | None
) -> Canvas:
    """`node` with `marks` in `colour`, above its legend and its notice of what was folded."""
    figure = figure_of(node, depth, detail, marks=marks)
    canvas = paint(lay_out(figure, width), colour)
    room = max(canvas.width, min(_NOTE_WIDTH, width or _NOTE_WIDTH))
    notes = [paragraph(",  ".join(figure.legend), room, _LEGEND)] if figure.legend else []
    notes += [paragraph(figure.notice, room, colour="muted")] if figure.notice else []
    return stacked([canvas, *notes])


def space(height: float) -> Canvas:
    return Canvas(0, height, ())


def rule(width: float) -> Canvas:
    return Canvas(width, 14, [Shape(line((MARGIN, 7), (width - MARGIN, 7)), "faint", width=0.6)])


def beside(left: Canvas, right: Canvas, room: float) -> Canvas:
    """Side by side about one middle line, if they fit in `room`; otherwise one above the other."""
    if left.width + right.width + 2 * MARGIN > room:
        return stacked([left, rule(max(left.width, right.width)), right])
    height, x = max(left.height, right.height), left.width + MARGIN
    divider = Shape(line((x, 6), (x, height - 6)), "faint", width=0.6)
    parts = (
        left.at(0, (height - left.height) / 2),
        right.at(x + MARGIN, (height - right.height) / 2),
    )
    return Canvas(x + MARGIN + right.width, height, [*parts, divider])


def sheet(parts: Sequence[Canvas], title: str) -> Canvas:
    return stacked([space(MARGIN), *parts, space(MARGIN / 2)], title=title)
