"""`weaves crosscheck`."""

from __future__ import annotations

from typing import Annotated

import typer

from weaves.cli import options, output
from weaves.cli.output import Status
from weaves.cli.targets import load_one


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
    """Compare the compiled PyTorch module with the exact semantics of its term."""
    with output.refusals(as_json):
        sizes = options.parse_sizes(size)
        subject = load_one(target, weights=True)
        with output.progress_bar("compiling") as advance:
            from weaves.runtime import crosscheck as comparison

            place, format = options.placement(device, dtype)
            result = comparison.crosscheck(
                subject.model,
                assume=assume or [],
                sizes=sizes,
                device=place,
                dtype=format,
                seed=seed,
                progress=advance,
            )
    if as_json:
        output.show_json({"target": subject.name, **result.to_json()})
    else:
        output.show(subject.name, style="bold")
        output.show_report(result.render())
    raise typer.Exit(Status.VERIFIED if result.ok else Status.REFUTED)
