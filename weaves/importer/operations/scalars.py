"""Python numbers and truth values taken from tensors."""

from __future__ import annotations

from typing import Any

import torch

from weaves.importer import algebra, movement, ranges
from weaves.importer.operations.logic import isclose
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, promoted
from weaves.importer.registry import operation, probe
from weaves.importer.signals import Unsupported
from weaves.importer.symbols import SymbolicFloat, unwrap_number, value_of
from weaves.importer.values import Operand, Value
from weaves.spec.conditions import all_of, any_of, equal

_MAX_LISTED = 256


def _element(x: Value) -> Value:
    """The one element of `x`, as it is now."""
    current().need(equal(x.numel, 1), f"{x} must have exactly one element")
    return movement.without_units(x, range(x.rank))


@operation("__bool__", "is_nonzero", layout="own", any_rank=True)
def truth(input: Value) -> bool:
    path = current()
    if (known := path.concrete.get(input.wire)) is not None and known.numel() == 1:
        return bool(known)
    element = _element(input)
    if (condition := ranges.truth_of(input.recipe)) is not None:
        return path.decide(condition)
    taken = path.fork(cast(element, torch.bool).wire)
    if input.dtype == torch.bool:  # so that asking again gives the same answer
        path.concrete[input.wire] = torch.full((1,) * input.rank, taken, device="cpu")
    return taken


def _compared(relation: str, left: Any, right: Any) -> bool:
    current().locate()
    return truth(apply(relation, unwrap_number(left), unwrap_number(right)))


@operation("item", layout="own", any_rank=True)
def item(input: Value) -> Any:
    path = current()
    if (known := path.concrete.get(input.wire)) is not None and known.numel() == 1:
        return known.item()
    if input.dtype == torch.bool:
        return truth(input)
    element = _element(input)
    if input.dtype.is_floating_point:
        number = SymbolicFloat("id", element)
        number.from_tensor = _compared
        return number
    low, high = input.datatype.low, input.datatype.high
    if low and high and path.knows(equal(low, high)):
        return low
    raise Unsupported("Python needs an integer that depends on the values in a tensor")


@operation("__index__", layout="own")
def index(input: Value) -> int:
    if input.dtype.is_floating_point:
        current().fail("only an integer tensor of one element can be an index")
    return value_of(item(input) + 0)


@operation("tolist", layout="own")
def tolist(input: Value) -> Any:
    if (known := current().concrete.get(input.wire)) is not None:
        return known.tolist()
    if not input.rank:
        return item(input)
    if value_of(input.numel) > _MAX_LISTED:
        raise Unsupported(f"`tolist` is not followed on more than {_MAX_LISTED} elements")
    return [tolist(movement.selected(input, 0, i)) for i in range(value_of(input.sizes[0]))]


def _everywhere(test: Value) -> bool:
    path = current()
    if (condition := ranges.truth_of(test.recipe)) is not None:
        return path.decide(any_of(condition, equal(test.numel, 0)))
    return truth(algebra.folded("all", test, range(test.rank)))


def _constants(*values: Value) -> list[torch.Tensor]:
    """The real tensors behind `values`, if all are known."""
    found = [current().concrete.get(x.wire) for x in values]
    known = [tensor.to(x.dtype) for tensor, x in zip(found, values) if tensor is not None]
    return known if len(known) == len(values) else []


@operation("is_same_size", layout="own")
def is_same_size(input: Value, other: Value) -> bool:
    same = all_of(*map(equal, input.sizes, other.sizes))
    return input.rank == other.rank and current().decide(same)


@operation("equal", layout="own")
def equals(input: Value, other: Value) -> bool:
    if known := _constants(input, other):
        return torch.equal(*known)
    with current().unsuspecting():
        return is_same_size(input, other) and _everywhere(apply("eq", input, other))


@operation("allclose", layout="own", any_rank=True)
def allclose(
    input: Value, other: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    probe(torch.isclose, input, other, rtol, atol, equal_nan)
    close = isclose(input, other, rtol, atol, equal_nan)
    if known := _constants(input, other):
        return torch.allclose(known[0], known[1], rtol, atol, equal_nan)
    return _everywhere(close)


@operation("result_type", layout="own", any_rank=True)
def result_type(tensor: Operand, other: Operand) -> torch.dtype:
    return promoted(tensor, other)
