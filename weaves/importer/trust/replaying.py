"""Replaying the checker's counterexamples in real PyTorch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from weaves.checker.report import Counterexample, Report, Undecided
from weaves.importer.trust import budget, findings
from weaves.importer.trust.declared import mismatch
from weaves.importer.trust.running import Run, Runner
from weaves.importer.trust.samples import DRAWS, Draw, Point

_FAR = 2**20


def replayed(runner: Runner, report: Report) -> Report:
    """`report` with just the findings that real runs bear out. With none, it is `unknown`."""
    replay = _Replay(runner)
    for fault in report.counterexamples:
        replay.hold(fault)
    kept = findings.one_a_line(replay.kept())
    evidence = []
    if made := [run for run in replay.runs.values() if run.kind != "stopped"]:
        evidence.append(f"replayed {findings.means(runner, made)}")
    if replay.unrun:
        evidence.append(f"{findings.counted(replay.unrun, 'finding')} could not be replayed")
    if kept and replay.unconfirmed:
        count = findings.counted(len(replay.unconfirmed), "finding")
        evidence.append(f"left out: {count} that no replay bore out")
    doubts = () if kept else tuple({(x.origin, x.rule): x for x in replay.unconfirmed}.values())
    return replace(
        report,
        verdict="refuted" if kept else "unknown",
        counterexamples=kept,
        undecided=(*report.undecided, *doubts),
        necessary=report.necessary and not (replay.unconfirmed or replay.unrun),
        evidence=(*report.evidence, *evidence),
    )


class _Replay:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.limit = runner, runner.work + budget.REPLAYING
        self.runs: dict[tuple[Point, Draw], Run] = {}
        self.confirmed: list[Counterexample] = []
        self.fallbacks: list[Counterexample] = []
        """Reported only on lines that have no confirmed finding."""
        self.unconfirmed: list[Undecided] = []
        self.unrun = 0

    def kept(self) -> list[Counterexample]:
        lines = {fault.origin for fault in self.confirmed if fault.rule != "W-OUTPUT"}
        return self.confirmed + [fault for fault in self.fallbacks if fault.origin not in lines]

    def _tries(self, fault: Counterexample, point: Point) -> Iterator[Run]:
        draws = list(DRAWS[:3] if self.runner.excess(point) else DRAWS)
        if fault.rule == "W-INDEX":  # for integers that are declared without bounds
            reach = max(_FAR, 2 * abs(fault.coordinate.get("index", 0)))
            draws[3:3] = [replace(draw, reach=reach) for draw in DRAWS[1:3]]
        for i, draw in enumerate(draws):
            if (point, draw) not in self.runs:
                if self.runner.work > self.limit and (i or self.confirmed):
                    return
                self.runs[point, draw] = self.runner.run(point, draw)
            yield self.runs[point, draw]

    def hold(self, fault: Counterexample) -> None:
        point = self.runner.point(fault.sizes)
        runs: list[Run] = []
        for run in self._tries(fault, point):
            if found := self._borne_out(fault, run):
                return self.confirmed.append(found)
            runs.append(run)
            if run.kind == "stopped":
                break
        if not runs or runs[0].too_large:
            self.unrun += 1
            if runs:
                self.confirmed.append(replace(fault, replay=runs[0].told()))
            return None
        return self._settle(fault, runs)

    def _borne_out(self, fault: Counterexample, run: Run) -> Counterexample | None:
        wrong = mismatch(run, self.runner.program.output)
        if run.kind == "raised" and fault.effect == "raises":
            if fault.origin in (run.origin, None):
                return replace(fault, origin=run.origin, replay=run.told())
        elif run.kind != "returned":
            return None
        elif fault.rule == "W-OUTPUT" or (fault.rule == "W-INDEX" and "holds" in wrong):
            return replace(fault, effect="silent", replay=run.told()) if wrong else None
        elif fault.effect == "silent" and fault.origin in (*run.reached, None):
            return replace(fault, replay=run.told() + _on_the_way(fault, run))
        return None

    def _settle(self, fault: Counterexample, runs: list[Run]) -> None:
        """No run did just what `fault` says."""
        crashes = (r for r in runs if r.kind == "raised" and not self.runner.is_on_values(r))
        crash = next(crashes, None)
        if fault.effect == "silent" and fault.rule != "W-OUTPUT":
            for run in filter(None, (crash, *runs)):
                if run is crash and run.origin == fault.origin:
                    return self.fallbacks.append(_raising(fault, run.told()))
                if fault.origin in run.reached:
                    shape = list(run.reached[fault.origin])
                    told = f"this line ran to {shape}; further on, at {run.origin}, {run.told()}"
                    found = _raising(fault, told) if run is crash else replace(fault, replay=told)
                    return self.confirmed.append(found)
        if crash and not crash.doubt:
            self.fallbacks.append(findings.crash(self.runner, crash, smallest=False))
        if not crash or crash.doubt or fault.origin in crash.reached:  # so it is no mere echo
            at, told = self.runner.shown(runs[0].point), (crash or runs[0]).told()
            message = f"{fault.message}; but this was not borne out at {at}, where {told}"
            self.unconfirmed.append(Undecided(fault.rule, message, fault.origin, fault.blocks, ""))
        return None


def _on_the_way(fault: Counterexample, run: Run) -> str:
    """The shape on the finding's own line, where a reduction hides it from the result."""
    shape = run.reached.get(fault.origin)
    if shape is None or any(shape == tuple(x.shape) for x in run.outputs):
        return ""
    return f"; this line ran to {list(shape)}"


def _raising(fault: Counterexample, told: str) -> Counterexample:
    """A finding that is silent in itself, at sizes where the run raises all the same."""
    detail = "the mistake itself is silent, but at these sizes the run does not finish"
    return replace(fault, effect="raises", detail=detail, replay=told)
