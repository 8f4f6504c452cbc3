"""Renaming axes and weights, and giving sizes values, throughout a term."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

from weaves.spec.arrays import Axis, Shape, volume
from weaves.spec.conditions import Condition, map_sizes
from weaves.spec.origins import Origin
from weaves.spec.sizes import Size, Var

T = TypeVar("T")


@cache
def field_names(kind: type) -> tuple[str, ...]:
    """The fields that make up a value of a core class; none for any other class."""
    if not is_dataclass(kind) or kind is Origin:
        return ()
    return tuple(entry.name for entry in fields(kind) if entry.compare)


def parts_of(root: object, opaque: type | None = None) -> Iterator[object]:
    """Every distinct core object in `root`, parents first, but none inside an `opaque` one."""
    seen: set[int] = set()
    stack = [root]
    while stack:
        value = stack.pop()
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            if type(value) is tuple:
                stack += reversed(value)
            elif type(value) is not opaque and (names := field_names(type(value))):  # type: ignore[arg-type]
                stack += [getattr(value, name) for name in reversed(names)]


def variables_of(root: object) -> list[Var]:
    """The sizes, axes and weights that `root` names, in order of first appearance."""
    found: dict[Var, None] = {}
    for value in parts_of(root):
        if isinstance(value, Var):
            found[value] = None
        elif isinstance(value, Size):
            found.update(dict.fromkeys(sorted(value.variables)))
    return list(found)


@dataclass
class Substitution:
    """New values for `sizes`, new identities for `names`, and `factors` for axes that had none.

    All are applied at once, and never to each other's results. Sharing is kept.
    """

    sizes: Mapping[Var, Size] = field(default_factory=dict)
    names: Mapping[Var, Var | None] = field(default_factory=dict)
    factors: Mapping[Var, Shape] = field(default_factory=dict)
    _done: dict[int, tuple[object, Any]] = field(default_factory=dict, repr=False)

    @staticmethod
    def renaming(names: Mapping[Var, Var]) -> Substitution:
        changed = {old: new for old, new in names.items() if old != new}
        return Substitution({old: Size.of(new) for old, new in changed.items()}, changed)

    def __call__(self, value: T) -> T:
        return self._apply(value) if self.sizes or self.names or self.factors else value

    def _apply(self, value: Any) -> Any:
        kind: type = type(value)
        if kind is Size:
            return value.substitute(self.sizes)
        if kind is Var:
            return self.names.get(value) or value
        if kind is not tuple and not field_names(kind):
            return value
        if done := self._done.get(id(value)):
            return done[1]
        result = self._rebuilt(value)
        self._done[id(value)] = value, result  # holding `value` keeps its id from being reused
        return result

    def _rebuilt(self, value: Any) -> Any:
        if isinstance(value, Axis):
            name = value.name and self.names.get(value.name, value.name)
            size, factors = self._apply(value.size), self._apply(value.factors)
            if not factors and value.name and value.name in self.factors:
                gained = self.factors[value.name]
                factors = gained if volume(gained) == size else ()
            axis = Axis(size, name, factors)
            return value if axis == value else axis
        if isinstance(value, Condition):
            return map_sizes(value, self._apply)
        kind: type = type(value)
        old = value if kind is tuple else [getattr(value, name) for name in field_names(kind)]
        new = [self._apply(part) for part in old]
        if all(a is b for a, b in zip(old, new)):
            return value
        if kind is tuple:
            return tuple(new)
        return kind(*new, origin=value.origin) if hasattr(value, "origin") else kind(*new)
