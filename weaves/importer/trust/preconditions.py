"""A refutation's precondition is what the user acts on, so it too is held against real runs."""

from __future__ import annotations

import itertools
from dataclasses import replace

from weaves.checker.report import Report
from weaves.importer.trust import findings, points
from weaves.importer.trust.budget import is_met
from weaves.importer.trust.running import Runner
from weaves.importer.trust.samples import DRAWS
from weaves.spec.conditions import all_of
from weaves.spec.errors import BadInput
from weaves.spec.expressions import parse_condition


def precondition_tried(runner: Runner, report: Report) -> Report:
    """`report`, without its precondition if the code fails within it."""
    assumptions = runner.found.assumptions
    try:
        within = parse_condition(report.precondition or "", runner.names.size)
    except BadInput:  # there is none, or it is too long to be read back
        return report
    withdrawn = replace(report, precondition=None, necessary=False)
    if any(is_met(within, runner.point(fault.sizes).sizes) for fault in report.counterexamples):
        return withdrawn
    narrowed = replace(assumptions, stated=all_of(assumptions.stated, within))
    for point in itertools.islice(points.telling(narrowed, ()), 1):
        run = runner.run(point, DRAWS[1])
        if run.kind == "returned":
            line = f"within the precondition, at {runner.shown(point)}, {run.told()}"
            return replace(report, evidence=(*report.evidence, line))
        if run.kind == "raised" and not run.doubt:
            faults = (*report.counterexamples, findings.crash(runner, run, smallest=False))
            return replace(withdrawn, counterexamples=findings.one_a_line(faults))
    return report
