"""A module while it is followed: its weights' names, its blocks, and its state put back after."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from weaves.importer import constants
from weaves.importer.path import Path
from weaves.importer.pointwise import datatype_of
from weaves.importer.proxies import Proxy
from weaves.spec.hypergraph import Scope


@contextmanager
def unchanged(module: nn.Module) -> Iterator[None]:
    """Put back the attributes of `module` and its children, and the items of their containers."""
    states = [vars(child) for child in module.modules()]
    holders = [
        *states,
        *(x for state in states for x in state.values() if isinstance(x, list | dict | set)),
    ]
    before = [copy.copy(holder) if holder else None for holder in holders]
    try:
        yield
    finally:
        for holder, items in zip(holders, before):
            if holder or items:
                holder.clear()
                holder.extend(items or ()) if isinstance(holder, list) else holder.update(
                    items or ()
                )


def module_of(subject: Any) -> nn.Module | None:
    """The module that `subject` is, or is a method of."""
    module = (
        getattr(subject, "__self__", subject) if not isinstance(subject, nn.Module) else subject
    )
    return module if isinstance(module, nn.Module) else None


@contextmanager
def followed(subject: Any, path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if (module := module_of(subject)) is not None:
            stack.enter_context(unchanged(module))
            _name_weights(module, path)
            _mark_blocks(module, path)
        yield


def _name_weights(module: nn.Module, path: Path) -> None:
    for name, tensor in itertools.chain(module.named_parameters(), module.named_buffers()):
        if not isinstance(tensor, Proxy):
            path.names[id(tensor)] = name.replace("*", "_")
        elif isinstance(tensor, nn.Parameter):  # built at symbolic sizes; its initial values go
            old = tensor._value
            trainable = old.dtype.is_floating_point
            tensor._value = constants.weight(
                name, old.dims, old.dtype, datatype_of(old.dtype), trainable
            )
            tensor._value.tensor = tensor


def _mark_blocks(module: nn.Module, path: Path) -> None:
    """Hooks that make each child a block. `unchanged` removes them."""
    serials = itertools.count()

    def leave(*_: Any) -> None:
        path.scopes = path.scopes[:-1]

    def entering(title: str) -> Any:
        def enter(*_: Any) -> None:
            path.scopes += (Scope(title, next(serials)),)

        return enter

    for name, child in module.named_modules():
        if name and not isinstance(child, torch.jit.ScriptModule):
            parts = name.split(".")
            child.register_forward_pre_hook(
                entering(".".join(parts[-2:] if parts[-1].isdigit() else parts[-1:]))
            )
            child.register_forward_hook(leave)
