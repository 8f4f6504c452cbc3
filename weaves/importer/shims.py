"""Builtins that take symbolic sizes.

Python insists that `len`, `int`, `float` and `math.sqrt` give plain numbers. When a module asks one
of them about a size, stand-ins go into that module's globals until the import ends, and the run
starts again.
"""

from __future__ import annotations

import builtins
import dis
import math
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, SimpleNamespace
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
    if kind.__module__ == "weaves.importer.proxies" and issubclass(kind, torch.Tensor):
        return torch.nn.Parameter if isinstance(arguments[0], torch.nn.Parameter) else torch.Tensor
    shown = arguments[0].__class__ if str(kind.__module__).startswith("weaves.") else kind
    return BUILTINS["int"] if shown is int else BUILTINS["float"] if shown is float else shown


_MATH = {
    name: _deferring(getattr(math, name), name)
    for name in ("sqrt", "log", "log2", "log10", "exp", "pow", "sin", "cos", "tanh", "fabs")
}
_MATH_BY_ID = {id(getattr(math, name)): function for name, function in _MATH.items()}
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
        elif id(value) in _MATH_BY_ID:
            changes[name] = _MATH_BY_ID[id(value)]
    return changes


def mind_exact_types(function: object = None) -> None:
    """`function`, or the caller, may ask `type(n) is int`, which no object can answer for."""
    function = getattr(function, "forward", function)
    if (code := getattr(function, "__code__", None)) and _compares_types(code):
        retry_with_stand_ins(getattr(function, "__globals__", None))
    frame = frames.caller()
    if is_running() and _compares_types(frame.f_code) and frames.is_users(frame):
        retry_with_stand_ins()


@lru_cache(maxsize=4096)
def _compares_types(code: CodeType) -> bool:
    if "type" not in code.co_names or {"int", "float", "Tensor", "Size"}.isdisjoint(code.co_names):
        return False
    return any((i.opname, i.argval) == ("LOAD_GLOBAL", "type") for i in dis.get_instructions(code))


def retry_with_stand_ins(namespace: dict[str, Any] | None = None) -> None:
    """Restart the run if the module, by default the calling one, has no stand-ins yet."""
    namespace, shared = namespace or frames.caller().f_globals, current().shared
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
