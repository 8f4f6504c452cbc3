"""A term together with its limits and its weights."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from weaves.spec import display
from weaves.spec.assumptions import Assumptions, assumption_texts
from weaves.spec.caching import collector_paused
from weaves.spec.errors import BadInput
from weaves.spec.shorthand.term import Term


@dataclass(frozen=True)
class Model:
    """`term`, meant for the sizes that satisfy `assume`, with tensors by parameter name."""

    term: Term
    _: KW_ONLY
    assume: tuple[str, ...] = ()
    weights: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.term, Term):
            raise BadInput(f"a model is made of a term, not {type(self.term).__name__}")
        # As everywhere, `assume` may be one text or any iterable of them.
        object.__setattr__(self, "assume", tuple(assumption_texts(self.assume)))

    def _repr_svg_(self) -> str:
        return display.as_svg(self)


@collector_paused()
def resolve(subject: Term | Model, assume: str | Iterable[str] = ()) -> tuple[Model, Assumptions]:
    """`subject` as a model whose limits include `assume`, and those limits parsed."""
    model = Model(subject, weights=subject.weights) if isinstance(subject, Term) else subject
    if not isinstance(model, Model):
        raise BadInput(f"expected a term or a model, not {type(subject).__name__}")
    if extra := assumption_texts(assume):
        model = replace(model, assume=(*model.assume, *extra))
    return model, Assumptions.of(model.term.node, model.assume)
