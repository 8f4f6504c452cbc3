"""`weaves crosscheck`."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import typer

from weaves.checker.report import NotVerified
from weaves.cli import options, output
from weaves.cli.output import Status
from weaves.cli.targets import load_one

_STATUSES = {"agrees": Status.VERIFIED, "mismatch": Status.REFUTED, "inconclusive": Status.UNKNOWN}


def crosscheck(
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="One term or model, named as for `check`.")
    ],
    assume: options.Assume = None,
    size: options.Sizes = None,
    device: options.Device = "cpu",
    dtype: options.Dtype = options.Format.FLOAT32,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Compare the compiled module with the exact semantics."""
    with output.refusals(as_json):
        sizes = options.parse_sizes(size)
        subject = load_one(target, weights=True)
        with output.progress_bar("compiling") as advance:
            from weaves.models.sizing import at_sizes
            from weaves.runtime import crosscheck as comparison

            compare = partial(
                comparison.crosscheck,
                device=device,
                dtype=dtype.in_torch(),
                seed=seed,
                progress=advance,
            )
            try:
                result = compare(subject.model, assume=assume or [], sizes=sizes)
            except NotVerified:
                if not sizes:
                    raise
                # It is not verified for all sizes, but it may be at these, as `check` would say.
                model, remaining = at_sizes(subject.model, sizes, assume or [])
                result = compare(model, assume=remaining)
    if as_json:
        output.show_json({"target": subject.name, **result.to_json()})
    else:
        output.show(subject.name, style="bold")
        output.show_report(result.render())
    raise typer.Exit(_STATUSES[result.verdict])
