"""Putting real runs into a report's words."""

from __future__ import annotations

from collections.abc import Iterable

from weaves.checker.report import Counterexample
from weaves.importer.trust.running import Run, Runner


def crash(runner: Runner, run: Run, smallest: bool) -> Counterexample:
    """The counterexample of a run that raised where the checker had not said so."""
    detail = "this was found by running the code"
    message, way_out = f"the code raises {run.error}", "mend this line, or assume these sizes away"
    return _found(runner, run, "W-TORCH", message, "raises", detail, way_out, smallest)


def wrong_output(runner: Runner, run: Run, message: str) -> Counterexample:
    detail, way_out = "nothing raises", "mend the code or the declared output"
    return _found(runner, run, "W-OUTPUT", message, "silent", detail, way_out, True)


def _found(
    runner: Runner,
    run: Run,
    rule: str,
    message: str,
    effect: str,
    detail: str,
    way_out: str,
    smallest: bool,
) -> Counterexample:
    leading = run.point.leading
    replay = ("" if leading is None else f"with `...` as {list(leading)}, ") + run.told()
    sizes = runner.names.show(run.point.sizes)
    return Counterexample(
        rule, message, run.origin, (), sizes, effect, detail, {}, way_out, smallest, replay
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def means(runner: Runner, runs: Iterable[Run]) -> str:
    """What `runs` were made on, and why."""
    hollow = {run.hollow: run for run in runs}
    parts = []
    if False in hollow:
        seeded = " and seeded weights" if runner.stand_ins else ""
        parts.append(f"on real tensors{seeded}")
    if True in hollow:
        parts.append(
            "on meta tensors, with only lookups and failing operations on real ones "
            f"({runner.excess(hollow[True].point)})"
        )
    return " and ".join(parts)


def one_a_line(faults: Iterable[Counterexample]) -> tuple[Counterexample, ...]:
    """The smallest fault of each line: one mistake breaks several rules, on several paths.

    A wrong output only happens to be reported at its line, so it hides no other fault there.
    """
    first: dict[tuple[object, bool], Counterexample] = {}
    for fault in sorted(faults, key=lambda x: (sum(x.sizes.values()), x.rule == "W-OUTPUT")):
        line = fault.origin or fault.blocks
        if (line, False) not in first:
            first.setdefault((line, fault.rule == "W-OUTPUT"), fault)
    return tuple(first.values())
