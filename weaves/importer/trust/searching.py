"""Where the checker cannot decide: trying small sizes in real PyTorch."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from weaves.checker.report import Counterexample, Report, Undecided
from weaves.importer import frames
from weaves.importer.trust import budget, findings, points
from weaves.importer.trust.declared import mismatch
from weaves.importer.trust.running import Run, Runner
from weaves.importer.trust.samples import DRAWS, Draw, Point

MAX_SIZES = 2_000
_THOROUGH = 16
"""At this many of the smallest sizes, several draws of values are tried."""
_BEYOND_SUSPECT = 2


class Search:
    """`finished` has the sizes at which the code ran to its end, and `kinds` a run of each kind."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.finished: dict[Point, None] = {}
        self.kinds: dict[bool, Run] = {}
        self.unfinished: Run | None = None
        self._accepted: Draw | None = None
        """The first draw of values that the code got through."""

    def _runs(self, largest_sum: int | None) -> Iterator[Run]:
        runner, limit = self.runner, self.runner.work + budget.SEARCHING
        candidates = itertools.islice(points.by_sum(runner.found.assumptions), MAX_SIZES)
        for i, sizes in enumerate(candidates):
            if largest_sum is not None and sum(sizes.values()) > largest_sum:
                return
            for point in points.at_each_rank(sizes):
                thorough = i < _THOROUGH and not runner.excess(point)
                for draw in DRAWS[:6] if thorough else (self._accepted or DRAWS[0],):
                    if runner.work > limit:
                        return
                    yield runner.run(point, draw)

    def first_fault(self, largest_sum: int | None = None) -> Counterexample | None:
        runner = self.runner
        for run in self._runs(largest_sum):
            if run.kind != "stopped":
                self.kinds.setdefault(run.hollow, run)
            if run.kind == "raised" and not (run.doubt or runner.is_on_values(run)):
                return findings.crash(runner, run, smallest=True)
            wrong = "" if run.doubt and run.hollow else mismatch(run, runner.program.output)
            if wrong and not frames.allows(run.origin, "W-OUTPUT"):
                return findings.wrong_output(runner, run, wrong)
            if run.kind == "returned":
                self._accepted = self._accepted or run.draw
                self.finished[replace(run.point, leading=None)] = None
            else:
                self.unfinished = self.unfinished or run
        return None

    def at_suspect_sizes(self, doubt: Undecided, limit: int) -> Counterexample | None:
        """Where integer bounds are first exceeded, and just beyond, as they may be wide."""
        runner = self.runner
        assumptions, first = runner.found.assumptions, runner.point(doubt.suspect).sizes
        least = assumptions.least()
        grown = [var for var in first if first[var] > least[var]] or list(first)
        for step in range(_BEYOND_SUSPECT + 1):
            sizes = first | {var: first[var] + step for var in grown}
            for draw in () if assumptions.broken_by(sizes) else DRAWS[:3]:
                if runner.work > limit:
                    return None
                run = runner.run(Point.of(sizes), draw)
                if run.kind != "stopped":
                    self.kinds.setdefault(run.hollow, run)
                if (run.kind, run.origin, run.doubt) == ("raised", doubt.origin, ""):
                    if not runner.is_on_values(run):
                        fault = findings.crash(runner, run, smallest=not step)
                        return replace(fault, rule=doubt.rule, blocks=doubt.blocks)
        return None

    def tried(self) -> str:
        if not self.finished:
            return ""
        last = next(reversed(self.finished))
        if len(self.finished) == 1:
            return self.runner.shown(last)
        names = " + ".join(map(self.runner.names, self.runner.names.free))
        return f"{len(self.finished):,} sizes with {names} <= {sum(last.sizes.values())}"


def searched(runner: Runner, report: Report) -> Report:
    """An `unknown` report, `refuted` if small sizes break the code, or else with those tried."""
    search, evidence = Search(runner), list(report.evidence)
    limit = runner.work + budget.REPLAYING
    suspected = (search.at_suspect_sizes(x, limit) for x in report.undecided if x.suspect)
    fault = next(filter(None, suspected), None) or search.first_fault()
    if search.kinds:
        evidence.append(
            f"searched for a counterexample {findings.means(runner, search.kinds.values())}"
        )
    if fault:
        return replace(
            report,
            verdict="refuted",
            counterexamples=(fault,),
            undecided=tuple(
                x for x in report.undecided if (x.origin, x.rule) != (fault.origin, fault.rule)
            ),
            necessary=False,
            evidence=tuple(evidence),
        )
    if search.unfinished and not search.finished:
        evidence.append(f"no run of the search finished: {search.unfinished.told()}")
    ran = search.tried() and f"{search.tried()}, run in PyTorch"
    doubts = (replace(x, tried="; ".join(filter(None, (x.tried, ran)))) for x in report.undecided)
    return replace(report, undecided=tuple(doubts), evidence=tuple(evidence))
