"""The terms, functions and modules in a loaded file. Looking for them never imports torch."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from dataclasses import replace
from types import ModuleType
from typing import Any

from weaves.cli.subjects import Code, Subject, key_of
from weaves.cli.usercode import Root
from weaves.spec.errors import BadInput, suggestion
from weaves.spec.model import Model
from weaves.spec.origins import Origin
from weaves.spec.shorthand.term import Term


def named(target: str, module: ModuleType, root: Root, source: str, name: str) -> Subject | Code:
    """The member `name`, which may be dotted."""
    owner, value = None, module
    for part in name.split("."):
        if not hasattr(value, part):
            known = [found for found, _ in every(source, module, root)]
            raise BadInput(f"{source} has no `{name}`{suggestion(name, known)}")
        owner, value = value, getattr(value, part)
    found = _member(target, module, root, name, owner, value)
    if isinstance(found, Subject):
        return found
    ours = _package_of(value) == "weaves"
    if ours or not callable(value):
        hint = "; bind its result to a name" if ours and callable(value) else ""
        kind = type(value).__name__
        raise BadInput(f"`{name}` in {source} is of type {kind}, not a term or PyTorch code{hint}")
    return replace(found, named=True)


def every(source: str, module: ModuleType, root: Root) -> Iterator[tuple[str, Subject | Code]]:
    """Public terms; and, if PyTorch is in use, module instances and the code defined here."""
    members = dict(vars(module))
    uses_torch = any(_package_of(value) in ("torch", "jaxtyping") for value in members.values())
    for name, value in members.items():
        if isinstance(value, Term | Model):
            if not name.startswith("_"):
                yield name, _member(f"{source}:{name}", module, root, name, module, value)
        elif "torch" in sys.modules:
            for dotted, owner, part, expected in _code_in(module, name, value):
                found = _member(f"{source}:{dotted}", module, root, dotted, owner, part)
                listed = expected and uses_torch and not name.startswith("_")
                assert isinstance(found, Code)
                yield dotted, replace(found, incidental=not listed)


def _code_in(module: ModuleType, name: str, value: Any) -> Iterator[tuple[str, Any, Any, bool]]:
    """Each thing to call, with its name and owner, and whether a reader expects it checked."""
    base = sys.modules["torch"].nn.Module
    if isinstance(value, base):
        yield name, module, value, True
    elif callable(value) and getattr(value, "__module__", None) == module.__name__:
        if not isinstance(value, type):
            yield name, module, value, True
            return
        if issubclass(value, base):
            yield name, module, value, True
        for title, method in vars(value).items():
            special = title.startswith("__") and title != "__call__"
            if not special and not (title == "forward" and issubclass(value, base)):
                if inspect.isfunction(getattr(method, "__func__", method)):
                    yield f"{name}.{title}", value, getattr(value, title), False


def _member(
    target: str, module: ModuleType, root: Root, name: str, owner: Any, value: Any
) -> Subject | Code:
    file = getattr(module, "__file__", None)
    keys = (*[key_of(f"{file}:{name}")] * bool(file), f"{module.__name__}:{name}")
    if isinstance(value, Term | Model):
        return Subject(target, keys, Model(value) if isinstance(value, Term) else value)
    found, title = Code(target, keys, value, root=root, origin=_origin(value)), name.split(".")[-1]
    if isinstance(owner, type) and inspect.isfunction(inspect.getattr_static(owner, title, None)):
        return replace(found, value=owner, method=title)
    return found


def _package_of(value: object) -> str:
    home = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
    name = value.__name__ if isinstance(value, ModuleType) else getattr(home, "__module__", "")
    return str(name).partition(".")[0]


def _origin(value: Any) -> Origin | None:
    function = getattr(value, "forward", value) if isinstance(value, type) else value
    code = inspect.isroutine(function) and getattr(inspect.unwrap(function), "__code__", None)
    return Origin(code.co_filename, code.co_firstlineno) if code else None
