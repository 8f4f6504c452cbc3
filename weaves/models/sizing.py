"""Giving some of a model's sizes values, in its term and in what is assumed of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from weaves.spec import conditions
from weaves.spec.conditions import FALSE, TRUE, Condition
from weaves.spec.errors import BadSizes
from weaves.spec.expressions import parse_condition
from weaves.spec.model import Model
from weaves.spec.naming import Names
from weaves.spec.sizes import Size


def at_sizes(
    model: Model, sizes: Mapping[str, int], assume: Iterable[str] = ()
) -> tuple[Model, list[str]]:
    """`model` with `sizes` fixed, and `assume` restated for it.

    A limit of the model that the sizes alone decide is dropped, even when they break it: the
    checker then shows what goes wrong. Sizes that break one of `assume` are bad input.
    """
    if not sizes:
        return model, list(assume)
    before = Names(model.term.node)
    free = {name: value for name, value in sizes.items() if before.variable(name) in before.free}
    values = {before.variable(name): Size.of(value) for name, value in free.items()}
    term = model.term.configure(**free)
    after = Names(term.node)

    def restated(text: str) -> Condition:
        condition = parse_condition(text, before.size)
        return conditions.substituted_assumption(condition, lambda size: size.substitute(values))

    def texts(parts: Iterable[Condition]) -> list[str]:
        return [conditions.render(part, after) for part in parts if part not in (TRUE, FALSE)]

    stated = {text: restated(text) for text in assume}
    for text, condition in stated.items():
        if condition == FALSE:
            given = ", ".join(f"{name} = {value}" for name, value in sizes.items())
            raise BadSizes(f"the assumption `{text}` is false at {given}")
    for name in sizes:
        if name not in free:
            equation = f"{name} == {sizes[name]}"
            stated[equation] = restated(equation)
            if stated[equation] == FALSE:
                actual = before.size(name).substitute(values).render(after)
                raise BadSizes(f"`{name}` is {actual} in this term, so it cannot be {sizes[name]}")
    limits = tuple(texts(map(restated, model.assume)))
    return replace(model, term=term, assume=limits), texts(stated.values())
