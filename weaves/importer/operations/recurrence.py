"""RNN, LSTM and GRU layers and cells. A layer is a scan, and so holds for every length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from weaves.importer import algebra, layouts, movement, pointwise, views
from weaves.importer.operations.demands import (
    laid,
    need_one_dtype,
    need_rank,
    need_real,
    need_shape,
    plain,
    positive,
    refuse,
)
from weaves.importer.operations.products import projected
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.pointwise import apply
from weaves.importer.registry import operation
from weaves.importer.symbols import value_of
from weaves.importer.values import Extent, Value, dim_of
from weaves.spec.arrays import Axis


@dataclass(frozen=True)
class Cell:
    """`update` takes the gates from the input, those from the hidden state, and the state."""

    gates: int
    update: Callable[[Value, Value, Sequence[Value]], list[Value]]


def _gates(x: Value, count: int) -> list[Value]:
    width = x.sizes[-1] // count
    return [movement.sliced(x, x.rank - 1, i * width, width) for i in range(count)]


def _simple(function: str, given: Value, recalled: Value, _: Sequence[Value]) -> list[Value]:
    return [apply(function, given + recalled)]


def _gru(given: Value, recalled: Value, state: Sequence[Value]) -> list[Value]:
    a, b = _gates(given, 3), _gates(recalled, 3)
    reset, keep = apply("sigmoid", a[0] + b[0]), apply("sigmoid", a[1] + b[1])
    new = apply("tanh", a[2] + reset * b[2])
    return [new + keep * (state[0] - new)]


def _lstm(given: Value, recalled: Value, state: Sequence[Value]) -> list[Value]:
    admit, keep, new, show = _gates(given + recalled, 4)
    memory = apply("sigmoid", keep) * state[1] + apply("sigmoid", admit) * apply("tanh", new)
    return [apply("sigmoid", show) * apply("tanh", memory), memory]


_CELLS = {
    "rnn_tanh": Cell(1, partial(_simple, "tanh")),
    "rnn_relu": Cell(1, partial(_simple, "relu")),
    "gru": Cell(3, _gru),
    "lstm": Cell(4, _lstm),
}


def _state(cell: Cell, hx: Value | Sequence[Value], rank: int) -> list[Value]:
    state = [hx] if isinstance(hx, Value) else list(hx)
    if len(state) != 1 + (cell.gates == 4):
        current().fail("an LSTM has two hidden states, and the other layers have one")
    for x in state:
        if x.rank < 2:
            current().fail(f"the hidden state {x} lacks a batch axis")
        if x.rank != rank:
            refuse(f"with a hidden state of {x.rank} dimensions")
    return state


def _check(cell: Cell, x: Value, state: Sequence[Value], weights: Sequence[Value | None]) -> None:
    """`weights` are those for the input and the hidden state, their biases, and a projection."""
    w_ih, w_hh, b_ih, b_hh, w_hr = weights
    need_real(x)
    need_one_dtype(x, *state, *weights)
    assert w_ih and w_hh
    for own in state:
        matched(x.dims[-2], own.dims[0], "the batches of the input and the hidden state")
    hidden, gates = state[0].dims[1], Axis(cell.gates * state[-1].sizes[1])
    need_shape(w_ih, (gates, x.dims[-1]), "the input's weight")
    need_shape(w_hh, (gates, hidden), "the hidden state's weight")
    for bias in filter(None, (b_ih, b_hh)):
        need_shape(bias, (gates,), "a bias")
    if w_hr:
        need_shape(w_hr, (hidden, state[1].dims[1]), "the projection")
    else:
        matched(hidden, state[-1].dims[1], "the widths of the hidden states")


def one_step(
    cell: Cell,
    input: Value,
    hx: Value | Sequence[Value],
    w_ih: Value,
    w_hh: Value,
    b_ih: Value | None = None,
    b_hh: Value | None = None,
) -> Value | tuple[Value, ...]:
    need_rank(input, "the input", 2)
    state = _state(cell, hx, 2)
    _check(cell, input, state, (w_ih, w_hh, b_ih, b_hh, None))
    with current().unsuspecting():
        new = cell.update(projected(input, w_ih, b_ih), projected(state[0], w_hh, b_hh), state)
    new = [movement.resized(y, (input.dims[0], x.dims[1])) for x, y in zip(state, new)]
    return new[0] if len(new) == 1 else tuple(new)


def _reversed(x: Value) -> Value:
    return movement.reindexed(x, x.dims, movement.kept(x.rank, {0: ({0: -1}, x.sizes[0] - 1)}))


def _direction(
    cell: Cell, x: Value, state: Sequence[Value], weights: Sequence[Value | None]
) -> list[Value]:
    """The last state, and then the outputs, of one pass along the first axis of `x`."""
    _check(cell, x, state, weights)
    w_ih, w_hh, b_ih, b_hh, w_hr = weights
    assert w_ih
    state = [movement.resized(own, (x.dims[1], own.dims[1])) for own in state]

    def step(*values: Value) -> list[Value]:
        before, (given, w, *rest) = values[: len(state)], values[len(state) :]
        new = cell.update(given, projected(before[0], w, rest[0] if b_hh else None), before)
        new[0] = projected(new[0], rest[-1]) if w_hr else new[0]
        new = [movement.resized(y, own.dims) for own, y in zip(before, new)]
        return [*new, new[0]]

    with current().unsuspecting():
        shared = list(filter(None, (w_hh, b_hh, w_hr)))
        return algebra.scanned(step, x.dims[0], state, [projected(x, w_ih, b_ih)], shared)


def layers(
    cell: Cell,
    input: Value,
    hx: Value | Sequence[Value],
    params: Any,
    has_biases: Any,
    num_layers: Extent,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Value, ...]:
    if not isinstance(has_biases, bool):
        refuse("on packed sequences")
    path, depth, ways = current(), value_of(num_layers), 1 + bidirectional
    need_rank(input, "the input", 3)
    initial, x = _state(cell, hx, 3), movement.moved(input, int(batch_first), 0)
    path.need(positive(x.sizes[0]), "the sequence must not be empty")
    for own in initial:
        matched(own.dims[0], dim_of(depth * ways), "the hidden state's layers")
    each, plain_count = len(params) // (depth * ways), 2 + 2 * has_biases
    finals = []
    for layer in range(depth):
        outputs = []
        for way in range(ways):
            at = layer * ways + way
            own = params[at * each : (at + 1) * each]
            weights = [*[*own[:plain_count], None, None][:4], own[-1] if each % 2 else None]
            state = [movement.selected(y, 0, at) for y in initial]
            *last, output = _direction(cell, _reversed(x) if way else x, state, weights)
            finals.append([movement.with_unit(y, 0) for y in last])
            outputs.append(_reversed(output) if way else output)
        x = algebra.concatenated(outputs, 2) if bidirectional else outputs[0]
        if train and plain(dropout) and layer < depth - 1:
            x = pointwise.dropout(x, dropout)
    states = [algebra.concatenated(parts, 0) for parts in zip(*finals)]
    result, by_time = movement.moved(x, 0, int(batch_first)), layouts.contiguous(x.sizes)

    def swapped() -> layouts.Placement:
        time, batch, feature = by_time.strides
        return layouts.Placement((batch, time, feature))

    output = laid(result, layouts.Layout(swapped) if batch_first else by_time)
    return output, *(views.fresh(y) for y in states)


for _name, _cell in _CELLS.items():
    operation(_name, layout="own", random=True)(partial(layers, _cell))
    operation(f"{_name}_cell", layout="usual")(partial(one_step, _cell))
