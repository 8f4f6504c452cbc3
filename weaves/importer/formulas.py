"""Elementwise operations as formulas, with their dtypes, broadcasting and strides."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from weaves.importer import layouts, movement
from weaves.importer.pairing import broadcast
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, full, laid_as, promoted
from weaves.importer.registry import operation, probe
from weaves.importer.values import Operand, Recipe, Value
from weaves.spec.arrays import Shape

F = TypeVar("F", bound=Callable[..., Value])


def widened(dtype: torch.dtype) -> torch.dtype:
    """The format in which PyTorch takes the inner steps towards a result of `dtype`."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def where(test: Operand, a: Operand, b: Operand) -> Value:
    return apply("where", test, a, b)


def is_infinite(x: Value) -> Value:
    return apply("eq", apply("abs", x), math.inf)


def is_plain(number: object, value: float) -> bool:
    """Whether an argument, which may be symbolic, is the Python number `value`."""
    return type(number) in (bool, int, float) and number == value


def as_value(operand: Operand, dtype: torch.dtype) -> Value:
    return cast(operand, dtype) if isinstance(operand, Value) else full((), operand, dtype)


def finished(result: Value, dtype: torch.dtype, operands: Sequence[Operand]) -> Value:
    """`result` in new memory, which is ordered as one kernel on `operands` would leave it."""
    fresh = cast(result, dtype).copy()
    common = promoted(*operands) if dtype == torch.bool else dtype
    fresh.layout = layouts.elementwise(fresh.sizes, [laid_as(x, common) for x in operands])
    return fresh


def shapes_only(result: Value) -> Value:
    """A stand-in of the shape of `result` and of no known range, for what the core lacks."""
    path = current()
    path.shared.inexact[f"the core has no formula for `{path.operation}`"] = None
    unknown = apply("tan", result).copy()
    unknown.recipe = Recipe(unknown.wire)
    return unknown


def kernel(real: Callable[..., Any], *aliases: str, operands: int = 0) -> Callable[[F], F]:
    """Register `real`, whose formula gets the arguments as they are and reports its own findings.

    The first `operands` arguments are tensors to PyTorch even where they are numbers.
    """
    return _registrar(real, aliases, operands, False)


def formula(real: Callable[..., Any], *aliases: str, operands: int = 0) -> Callable[[F], F]:
    """As `kernel`, for several steps on tensors that are first brought to one dtype."""
    return _registrar(real, aliases, operands, True)


def _registrar(
    real: Callable[..., Any], aliases: Sequence[str], operands: int, composite: bool
) -> Callable[[F], F]:
    def register(compute: F) -> F:
        def run(*arguments: Any, **options: Any) -> Value:
            dtype, given = probe(real, *arguments, **options), [*arguments, *options.values()]
            places = [i for i, x in enumerate(given) if i < operands or isinstance(x, Value)]
            tensors = [given[i] for i in places]
            if not composite:
                return finished(compute(*arguments, **options), dtype, tensors)
            dims = broadcast([x for x in tensors if isinstance(x, Value)])
            for i in places:
                given[i] = as_value(given[i], widened(dtype))
            named = dict(zip(options, given[len(arguments) :]))
            with current().unsuspecting():
                result = compute(*given[: len(arguments)], **named)
            return finished(_under(result, dims), dtype, tensors)

        operation(real.__name__, *aliases, layout="own", any_rank=True)(run)
        return compute

    return register


def _under(x: Value, dims: Shape) -> Value:
    if x.dims == dims:
        return x
    result = movement.stretched(x, dims)
    result.inserted = x.inserted
    return result
