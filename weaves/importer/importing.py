"""From a program to its term."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from weaves.importer.assembling import assembled
from weaves.importer.exploring import explore
from weaves.importer.program import Program
from weaves.spec.assumptions import Assumptions
from weaves.spec.conditions import Condition
from weaves.spec.hidden import parameters
from weaves.spec.nodes import Node


@dataclass(frozen=True)
class Imported:
    """A program's term. Its inputs are the program's tensors, and its outputs those `flattened`.

    `assumptions` are the caller's and the code's own. `weights` has each real tensor that the term
    reads. `granted` is what else was taken for granted. `inexact` says why the term has only the
    shapes of the code, if so. `paths` gives, for each run that returned, the sizes that take it.
    """

    node: Node
    assumptions: Assumptions
    weights: Mapping[str, torch.Tensor]
    granted: tuple[str, ...]
    inexact: tuple[str, ...]
    paths: tuple[Condition, ...]


def imported(program: Program) -> Imported:
    shared, endings = explore(program)
    node = assembled(shared, endings, len(program.inputs))
    used = {parameter.name for parameter in parameters(node).values()}
    return Imported(
        node,
        program.assumptions.within(node),
        {name: tensor for name, tensor in shared.weights.items() if name in used},
        tuple(shared.granted),
        tuple(shared.inexact),
        tuple(dict.fromkeys(end.path.known for end in endings if end.kind == "returned")),
    )
