"""After `verified`: the real code beside its term, at a few small sizes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from weaves.checker.report import Report, Undecided
from weaves.importer.trust import budget, findings, points
from weaves.importer.trust.agreement import Comparison, Differs, NotComparable
from weaves.importer.trust.running import Run, Runner
from weaves.importer.trust.samples import DRAWS
from weaves.importer.trust.searching import Search

_SHAPELESS = ("shape of the result", "numbers of tensors")
"""Reasons for an inexact term under which it has the outputs of one branch only."""


def compared(runner: Runner, report: Report) -> Report:
    """A `verified` report, still so unless the code crashes or differs from its term."""
    comparison = Comparison(runner)
    shapeless = [why for why in runner.found.inexact if any(x in why for x in _SHAPELESS)]
    agreed: dict[str, list[Run]] = {}
    unfinished: list[Run] = []
    for run in _runs(runner):
        if run.kind == "raised" and not runner.is_on_values(run):
            return _crashed(runner, report, run)
        if run.kind == "refused" and not runner.found.granted:  # so it is no check on values
            return _doubted(runner, report, run, run.told())
        if run.kind != "returned":
            unfinished.append(run)
            continue
        try:
            outcome = f"nothing raised ({shapeless[0]})" if shapeless else _held(comparison, run)
        except Differs as difference:
            return _doubted(runner, report, run, f"the code is not its term: {difference}")
        agreed.setdefault(outcome, []).append(run)
    evidence = []
    for outcome, runs in agreed.items():
        at = "; ".join(dict.fromkeys(runner.shown(run.point) for run in runs))
        evidence.append(f"ran at {at} {findings.means(runner, runs)}: {outcome}")
    if not agreed:
        why = unfinished[0].told() if unfinished else "no sizes were found to run at"
        evidence.append(f"no real run backs this verdict: {why}")
    return replace(report, evidence=(*report.evidence, *evidence))


def _runs(runner: Runner) -> Iterator[Run]:
    limit = runner.work + budget.COMPARING
    for point in points.telling(runner.found.assumptions, runner.found.paths):
        for draw in DRAWS[: 1 if runner.excess(point) else 3]:
            yield runner.run(point, draw)
        if runner.work > limit:
            return


def _held(comparison: Comparison, run: Run) -> str:
    comparison.shapes(run)
    if run.hollow:
        return "shapes agree with the term; values were not computed"
    try:
        comparison.values(run)
    except NotComparable as reason:
        return f"shapes agree with the term; values were not compared ({reason})"
    return "shapes and values agree with the term"


def _crashed(runner: Runner, report: Report, run: Run) -> Report:
    if run.doubt:
        return _doubted(runner, report, run, f"{run.told()} ({run.doubt})")
    smaller = Search(runner).first_fault(sum(run.point.sizes.values()))
    return replace(
        _withdrawn(runner, report, run),
        verdict="refuted",
        counterexamples=(smaller or findings.crash(runner, run, smallest=False),),
    )


def _doubted(runner: Runner, report: Report, run: Run, why: str) -> Report:
    message = f"the term is verified, but at {runner.shown(run.point)} {why}"
    doubt = Undecided("W-FOLLOW", message, run.origin, (), "")
    return replace(_withdrawn(runner, report, run), verdict="unknown", undecided=(doubt,))


def _withdrawn(runner: Runner, report: Report, run: Run) -> Report:
    evidence = f"ran at {runner.shown(run.point)} {findings.means(runner, [run])}"
    return replace(
        report, precondition=None, necessary=False, evidence=(*report.evidence, evidence)
    )
