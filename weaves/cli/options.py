"""The options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from weaves.spec.errors import BadInput, BadText
from weaves.spec.expressions import normal_name

if TYPE_CHECKING:
    import torch


class Format(StrEnum):
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"

    def in_torch(self) -> torch.dtype:
        import torch

        dtype: torch.dtype = getattr(torch, self.value)
        return dtype


Assume = Annotated[
    list[str] | None,
    typer.Option("--assume", metavar="EXPR", help="Take this for granted, as in 'k <= n'."),
]
Sizes = Annotated[
    list[str] | None, typer.Option("--size", metavar="NAME=N", help="Give a size a value.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help="cpu, cuda, cuda:1, ...")]
Dtype = Annotated[Format, typer.Option("--dtype", help="The format of real numbers.")]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", min=0, max=2**63 - 1, help="Seed the random choices.")
]


def parse_sizes(texts: Iterable[str] | None) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise BadText("--size takes NAME=N, as in n=8", text)
        if not re.fullmatch(r"[0-9](_?[0-9]){0,17}", value):
            cause = "a size is a whole number, from 0 and of at most 18 digits"
            raise BadText(cause, text, text.index("=") + 1)
        name = normal_name(name)
        if sizes.setdefault(name, int(value)) != int(value):
            raise BadInput(f"--size gives `{name}` two values, {sizes[name]} and {int(value)}")
    return sizes
