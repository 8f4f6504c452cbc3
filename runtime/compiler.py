"""From a verified term to a `torch.nn.Module`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from torch import nn

from weaves.checker.verify import require_verified
from weaves.runtime.module import WeaveModule
from weaves.spec.assumptions import Assumptions
from weaves.spec.binding import bind
from weaves.spec.caching import collector_paused
from weaves.spec.model import Model, resolve
from weaves.spec.nodes import Node
from weaves.spec.shorthand.term import Term
from weaves.spec.sizes import Var


def compile(
    subject: Term | Model, *, assume: str | Iterable[str] = (), inference: bool = False
) -> nn.Module:
    """A module that computes `subject` at all sizes that satisfy the assumptions.

    Raises `NotVerified` unless the checker verifies it. A model's weights are copied into the
    module; a term's start afresh. With `inference` the module starts in eval mode, and
    while it is in eval mode and gradients are off, it runs a program optimised for that.
    """
    model, assumptions = resolve(subject, assume)
    require_verified(model.term.node, assumptions)
    fixed = bind(assumptions, ()).values
    return assembled(model.term.node, assumptions, fixed, model.weights, inference)


@collector_paused()
def assembled(
    node: Node,
    assumptions: Assumptions,
    fixed: Mapping[Var, int],
    weights: Mapping[str, Any] | None,
    inference: bool,
) -> WeaveModule:
    """The module of a verified term, for `compile` and for the cross-check alike."""
    return WeaveModule(node, assumptions, fixed, weights, inference).train(not inference)
