"""Builtins that take symbolic sizes.

Python insists that `len`, `int`, `float` and `math.sqrt` give plain numbers. When a module asks one
of them about a size, stand-ins go into that module's globals until the import ends, and the run
starts again.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from weaves.importer import frames
from weaves.importer.path import Shared, current, is_running
from weaves.importer.signals import Restart

_ABSENT = object()


def _deferring(plain: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`plain`, except on symbolic arguments, which answer for themselves, and on tensors."""

    def function(*arguments: Any, **options: Any) -> Any:
        for argument in arguments:
            if hook := getattr(
                type(argument), "_weaves_len" if plain is len else "_weaves_call", None
            ):
                return hook(argument) if plain is len else hook(argument, name, *arguments)
        if (
            plain is not len
            and is_running()
            and any(isinstance(x, torch.Tensor) for x in arguments)
        ):
            return function(*(x.item() if isinstance(x, torch.Tensor) else x for x in arguments))
        return plain(*arguments, **options)

    return function


def _number_type(plain: type) -> type:
    convert = _deferring(plain, plain.__name__)

    class Imitation(type):
        def __call__(cls, *arguments: Any, **options: Any) -> Any:
            return convert(*arguments, **options)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, plain)

        def __subclasscheck__(cls, kind: type) -> bool:
            return issubclass(kind, plain)

        def __eq__(cls, other: object) -> bool:
            return other is plain or other is cls

        def __hash__(cls) -> int:
            return hash(plain)

    return Imitation(plain.__name__, (plain,), {})


def _type(*arguments: Any) -> Any:
    """`type(n) is int` must stay true, of sizes and of plain numbers, where `int` stands in."""
    kind = type(*arguments)
    shown = arguments[0].__class__ if hasattr(kind, "_weaves_call") else kind
    return {int: BUILTINS["int"], float: BUILTINS["float"]}.get(shown, kind)


_MATH = {
    name: _deferring(getattr(math, name), name)
    for name in ("sqrt", "log", "log2", "log10", "exp", "pow", "sin", "cos", "tanh", "fabs")
}
_MATH_MODULE = SimpleNamespace(**{**vars(math), **_MATH})
BUILTINS: dict[str, Any] = {
    "int": _number_type(int),
    "float": _number_type(float),
    "len": _deferring(builtins.len, "len"),
}


class _TypeImitation(type):
    def __call__(cls, *arguments: Any) -> Any:
        return _type(*arguments)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, type)


BUILTINS["type"] = _TypeImitation("type", (), {})


def stand_ins(namespace: dict[str, Any]) -> dict[str, Any]:
    """What to put into `namespace`."""
    changes = {name: value for name, value in BUILTINS.items() if name not in namespace}
    for name, value in namespace.items():
        if value is math:
            changes[name] = _MATH_MODULE
        elif type(value) is type(math.sqrt) and getattr(math, value.__name__, None) is value:
            changes[name] = _MATH.get(value.__name__, value)
    return changes


def retry_with_stand_ins() -> None:
    """Restart the run if the calling module has no stand-ins yet."""
    namespace, shared = frames.caller().f_globals, current().shared
    if not any(namespace is done for done, _ in shared.shimmed):
        changes = stand_ins(namespace)
        shared.shimmed.append((namespace, {name: namespace.get(name, _ABSENT) for name in changes}))
        namespace.update(changes)
        raise Restart


def restore(shared: Shared) -> None:
    while shared.shimmed:
        namespace, before = shared.shimmed.pop()
        for name, value in before.items():
            if value is _ABSENT:
                namespace.pop(name, None)
            else:
                namespace[name] = value
