"""The verdict on a program: its term through the checker, and the result held against PyTorch."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from weaves.checker.decisions import Solver
from weaves.checker.report import Counterexample, Report
from weaves.checker.verify import verify
from weaves.importer.importing import Imported, imported
from weaves.importer.program import Program

_GRANTED = (
    "inputs are contiguous and on the CPU, and share no memory",
    "modules are in the mode and state that they have now",
)


def unconfirmed(
    program: Program, solver: Solver = "auto", emit_smt: str | Path | None = None
) -> tuple[Imported, Report]:
    """The checker's own verdict, before any real code has run."""
    found = imported(program)
    report = verify(found.node, found.assumptions, solver, emit_smt)
    return found, replace(
        report,
        counterexamples=_one_a_line(report.counterexamples),
        assumptions=(*report.assumptions, *_GRANTED, *found.granted),
    )


def check_program(
    program: Program, solver: Solver = "auto", emit_smt: str | Path | None = None
) -> Report:
    return unconfirmed(program, solver, emit_smt)[1]


def _one_a_line(faults: tuple[Counterexample, ...]) -> tuple[Counterexample, ...]:
    """The smallest fault of each line: one mistake breaks several rules, on several paths."""
    first: dict[object, Counterexample] = {}
    for fault in faults:
        first.setdefault(fault.origin or fault.blocks, fault)
    return tuple(first.values())
