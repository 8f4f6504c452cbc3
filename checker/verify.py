"""From a term to a verdict."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from weaves.checker.causes import Cause
from weaves.checker.decisions import Decider, SmtFolder, Solver
from weaves.checker.obligations import Obligation, Witness
from weaves.checker.preconditions import Preconditions
from weaves.checker.report import Counterexample, NotVerified, Report, Undecided, Verdict
from weaves.checker.walk import Site, sites_of
from weaves.checker.witnesses import Outcome
from weaves.spec.assumptions import Assumptions
from weaves.spec.caching import collector_paused
from weaves.spec.conditions import TRUE, Condition, all_of, conjuncts, holds, implies, render
from weaves.spec.errors import BadInput
from weaves.spec.model import Model, resolve
from weaves.spec.nodes import Broadcast, Node, distinct_nodes
from weaves.spec.shorthand.term import Term


def check(
    subject: Term | Model,
    *,
    assume: str | Iterable[str] = (),
    solver: Solver = "auto",
    emit_smt: str | Path | None = None,
) -> Report:
    """Prove `subject` well formed at all sizes within `assume`, or find the smallest that fail.

    `solver="z3"` sends every obligation to Z3 alone. `emit_smt` is a folder to write them to.
    """
    model, assumptions = resolve(subject, assume)
    return verify(model.term.node, assumptions, solver, emit_smt)


def require_verified(node: Node, assumptions: Assumptions) -> Report:
    if not (report := verify(node, assumptions)):
        raise NotVerified(report)
    return report


@collector_paused()
def verify(
    node: Node,
    assumptions: Assumptions,
    solver: Solver = "auto",
    emit_smt: str | Path | None = None,
) -> Report:
    if solver not in get_args(Solver):
        raise BadInput(f"the solver is `auto` or `z3`, not {solver!r}")
    run = _Run(node, Decider(assumptions, solver), emit_smt)
    run.require_satisfiable()
    inherited: list[Condition] = []
    for site in sites_of(node):
        upstream = all_of(*(inherited[i] for i in site.upstream)) if run.faults else TRUE
        for obligation in site.obligations:
            upstream = run.discharge(obligation, site, upstream)
        inherited.append(upstream)
    return run.report()


class _Run:
    """One check. So that a fault has no echoes, what follows it is checked where it is absent."""

    def __init__(self, node: Node, decider: Decider, emit_smt: str | Path | None) -> None:
        self.node, self.decider, self.names = node, decider, decider.assumptions.names
        self.folder = None if emit_smt is None else SmtFolder(emit_smt, decider)
        self.faults: dict[object, Counterexample] = {}
        self.undecided: dict[object, Undecided] = {}
        self.unproved: dict[Obligation, None] = {}
        self.everywhere: Condition = TRUE
        self.count = 0

    def require_satisfiable(self) -> None:
        outcome = self.decider.require_satisfiable()
        if outcome.status == "unknown":
            message = f"no sizes were found that satisfy the assumptions: {self.decider.stated()}"
            self.undecided[None] = Undecided("T-ASSUME", message, None, (), outcome.tried)

    def discharge(self, obligation: Obligation, site: Site, upstream: Condition) -> Condition:
        """Decide `obligation`, and give what the sites downstream of it may take for granted."""
        self.count += 1
        given = all_of(obligation.given, upstream, self.everywhere)
        goal = given, obligation.claim, obligation.coordinates
        label = obligation.checks[0].rule
        if self.folder:
            self.folder.write(label, str(site.origin or ""), *goal)
        outcome = self.decider.counterexample(*goal)
        if outcome.status == "none":
            return upstream
        self.unproved[obligation] = None
        key = site.origin, label, obligation.given, obligation.claim
        if outcome.status == "unknown":
            message = f"it was not decided whether {render(obligation.claim, self.names)}"
            self.undecided[key] = Undecided(label, message, site.origin, site.blocks, outcome.tried)
            return upstream
        return self._breach(obligation, site, upstream, outcome, key)

    def _breach(
        self, obligation: Obligation, site: Site, upstream: Condition, outcome: Outcome, key: object
    ) -> Condition:
        failed = next(c for c in obligation.checks if not holds(c.claim, outcome.values))
        breach = failed.tell(Witness(outcome.values, self.names))
        absent = implies(obligation.given, failed.claim)
        if obligation.gap or (obligation.loose and not self._reached(outcome, failed.rule)):
            why = (
                ""
                if obligation.gap
                else "; these bounds may be too wide, and no such value was found"
            )
            self.undecided[key] = Undecided(
                failed.rule,
                breach.message + why,
                site.origin,
                site.blocks,
                "",
                {} if obligation.gap else self.names.show(outcome.values),
            )
            if obligation.gap:
                self.everywhere = all_of(self.everywhere, absent)
            return upstream
        self.faults.setdefault(
            (key, breach.message),
            Counterexample(
                failed.rule,
                breach.message,
                site.origin,
                site.blocks,
                self.names.show(outcome.values),
                breach.effect,
                breach.detail,
                dict(breach.coordinate),
                breach.help,
                outcome.smallest,
                _cause=Cause(self.node, self.names, outcome.values, site.node, obligation.joint),
            ),
        )
        # A fault that is never absent must not be assumed away: that would hide all the rest.
        if breach.effect == "silent" or obligation.coordinates:
            return upstream
        if self.decider.search.impossible(all_of(absent, upstream, self.everywhere)):
            return upstream
        if obligation.spreads:
            self.everywhere = all_of(self.everywhere, absent)
            return upstream
        return all_of(upstream, absent)

    def _reached(self, outcome: Outcome, rule: str) -> bool:
        from weaves.checker.replay import breaks_at  # the semantics is slow to import

        return breaks_at(self.node, outcome.values, rule)

    def report(self) -> Report:
        verdict: Verdict = "refuted" if self.faults else "unknown" if self.undecided else "verified"
        assumptions = self.decider.assumptions
        shorten = Preconditions(assumptions)
        own = limits = shorten.brief(assumptions.embedded)
        if self.unproved:
            mended = (implies(each.given, each.claim) for each in self.unproved)
            expressible = not any(each.coordinates for each in self.unproved)
            limits = shorten.brief(all_of(assumptions.embedded, *mended)) if expressible else None
        return Report(
            verdict,
            tuple(sorted(self.faults.values(), key=lambda fault: sum(fault.sizes.values()))),
            tuple(self.undecided.values()),
            render(limits[0], self.names) if limits and limits[0] != TRUE else None,
            self._taken_for_granted(own[0] if own and own[1] else assumptions.embedded),
            self.names.signature(self.node.dom, self.node.cod),
            tuple(map(self.names, self.names.free)),
            self.count,
            necessary=bool(limits and limits[0] != TRUE and limits[1] and not self.undecided),
            _cause=Cause(self.node, self.names),
        )

    def _taken_for_granted(self, embedded: Condition) -> tuple[str, ...]:
        assumptions = self.decider.assumptions
        parts = conjuncts(all_of(assumptions.stated, embedded))
        granted = [render(part, self.names) for part in parts]
        if positive := [self.names(var) for var, least in assumptions.least().items() if least]:
            granted.append(f"{', '.join(positive)} >= 1")
        roots = (node for node in distinct_nodes(self.node) if isinstance(node, Broadcast))
        types = (array.datatype for root in roots for array in root.dom)
        if any(each.kind == "int" and (not each.low or each.low != each.high) for each in types):
            granted.append("integers lie within their declared bounds, and do not overflow")
        return tuple(granted)
