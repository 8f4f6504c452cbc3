"""`weaves explain`."""

from __future__ import annotations

from typing import Annotated

import typer

from weaves.cli import output
from weaves.spec.documentation import entries
from weaves.spec.errors import BadInput, suggestion


def explain(
    rule: Annotated[
        str | None,
        typer.Argument(metavar="RULE", help="A label such as W-BOUNDS. Without one, list them."),
    ] = None,
) -> None:
    """Print a rule or a construct from the specification."""
    known = entries()
    if rule is None:
        width = max(map(len, known))
        output.show("\n".join(f"{label:{width}}  {entry.title}" for label, entry in known.items()))
        return
    wanted = rule.strip().removeprefix("error").strip("[]: ").upper().replace("_", "-")
    labels = [label for label in known if wanted in (label, label.partition("-")[2])]
    with output.refusals():
        if not labels:
            raise BadInput(f"the specification has no `{rule}`{suggestion(wanted, known)}")
    for label in labels:
        output.show(f"[{label}] {known[label].title}", style="bold")
        output.show(f"\n{known[label].text.strip()}" + "\n" * (label != labels[-1]))
