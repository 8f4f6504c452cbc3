"""Marking an integer argument of PyTorch code as symbolic, without loading torch."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Symbolic:
    """An integer argument that stands for every value of a size: `Symbolic("heads")`."""

    expression: str
