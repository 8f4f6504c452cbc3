"""What the semantics refuses."""

from __future__ import annotations

from weaves.spec.errors import BadInput
from weaves.spec.origins import Origin


class IllFormed(BadInput):
    """Evaluation broke the well-formedness `rule`, so the term has no meaning at these sizes."""

    def __init__(self, rule: str, cause: str, origin: Origin | None = None) -> None:
        super().__init__(rule, cause, origin)
        self.rule, self.cause, self.origin = rule, cause, origin

    def __str__(self) -> str:
        return f"[{self.rule}] {self.cause}" + (f" (at {self.origin})" if self.origin else "")

    def at(self, origin: Origin | None) -> IllFormed:
        """This error, with a place if it had none."""
        self.origin = self.origin or origin
        return self


class TooManyOutcomes(BadInput):
    """A distribution whose support is too large to list."""
