"""Elementwise operations written as formulas: their dtypes, broadcasting and strides in one place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from weaves.importer import layouts, movement
from weaves.importer.pairing import broadcast
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, full, promoted
from weaves.importer.registry import operation, probe
from weaves.importer.symbols import SymbolicFloat
from weaves.importer.values import Operand, Recipe, Value
from weaves.spec.sizes import Size

F = TypeVar("F", bound=Callable[..., Value])
NUMBERS = (bool, int, float, Size, SymbolicFloat)


def widened(dtype: torch.dtype) -> torch.dtype:
    """The format in which PyTorch takes the inner steps towards a result of `dtype`."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def where(test: Operand, a: Operand, b: Operand) -> Value:
    return apply("where", test, a, b)


def is_plain(number: object, value: float) -> bool:
    """Whether an argument, which may be symbolic, is the Python number `value`."""
    return type(number) in (bool, int, float) and number == value


def as_value(operand: Operand, dtype: torch.dtype) -> Value:
    return cast(operand, dtype) if isinstance(operand, Value) else full((), operand, dtype)


def finished(result: Value, dtype: torch.dtype, operands: Sequence[Operand]) -> Value:
    """`result` in new memory, which is ordered as one kernel on `operands` would leave it."""
    fresh, number = cast(result, dtype).copy(), ((), layouts.contiguous(()))
    laid = [(x.sizes, x.layout) if isinstance(x, Value) else number for x in operands]
    fresh.layout = layouts.elementwise(fresh.sizes, laid)
    return fresh


def shapes_only(result: Value) -> Value:
    """`result` standing in for what the core cannot compute, so that nothing is known of its range."""
    path = current()
    path.shared.inexact[f"the core has no formula for `{path.operation}`"] = None
    unknown = apply("tan", result).copy()
    unknown.recipe = Recipe(unknown.wire)
    return unknown


def _names(real: Callable[..., Any], aliases: Sequence[str]) -> tuple[str, ...]:
    return real.__name__, *aliases


def kernel(real: Callable[..., Any], *aliases: str, operands: int = 0) -> Callable[[F], F]:
    """Register `real`, whose formula gets the arguments as they are and reports its own findings.

    The first `operands` arguments are tensors to PyTorch even where they are numbers.
    """

    def register(compute: F) -> F:
        def run(*arguments: Any, **options: Any) -> Value:
            dtype, given = probe(real, *arguments, **options), (*arguments, *options.values())
            laid = [x for i, x in enumerate(given) if i < operands or isinstance(x, Value)]
            return finished(compute(*arguments, **options), dtype, laid)

        operation(*_names(real, aliases), layout="own", any_rank=True)(run)
        return compute

    return register


def formula(real: Callable[..., Any], *aliases: str, operands: int = 0) -> Callable[[F], F]:
    """As `kernel`, for a formula of several steps. Its tensors all come in the working dtype."""

    def register(compute: F) -> F:
        def run(*arguments: Any, **options: Any) -> Value:
            dtype, given = probe(real, *arguments, **options), (*arguments, *options.values())
            laid = [x for i, x in enumerate(given) if i < operands or isinstance(x, Value)]
            dims = broadcast([x for x in given if isinstance(x, Value)])
            inner = widened(promoted(*laid) if dtype == torch.bool else dtype)

            def prepared(x: Any, place: int) -> Any:
                return as_value(x, inner) if place < operands or isinstance(x, Value) else x

            with current().unsuspecting():
                result = compute(
                    *(prepared(x, i) for i, x in enumerate(arguments)),
                    **{
                        k: prepared(x, i)
                        for i, (k, x) in enumerate(options.items(), len(arguments))
                    },
                )
            if result.dims != dims:
                inserted, result = result.inserted, movement.stretched(result, dims)
                result.inserted = inserted
            return finished(result, dtype, laid)

        operation(*_names(real, aliases), layout="own", any_rank=True)(run)
        return compute

    return register
