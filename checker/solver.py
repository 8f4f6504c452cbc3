"""Z3, asked so that its answers repeat: a fresh context each time, and a limit on work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from weaves.checker.smt import Script
from weaves.spec.conditions import Condition, holds
from weaves.spec.sizes import Var

RESOURCE_LIMIT = 1_000_000

Answer: TypeAlias = dict[Var, int] | Literal["unsat", "unknown"]


def solve(conditions: Sequence[Condition]) -> Answer:
    """Values that satisfy all of `conditions`, confirmed by evaluation, or why there are none."""
    import z3

    script = Script(conditions)
    context = z3.Context()
    solver = z3.SimpleSolver(ctx=context)
    solver.set(rlimit=RESOURCE_LIMIT, ctrl_c=False)
    solver.from_string(script.text())
    result = solver.check()
    if result != z3.sat:
        return "unsat" if result == z3.unsat else "unknown"
    model = solver.model()
    values = {
        atom: int(model.eval(z3.Int(symbol, context), model_completion=True).as_long())
        for atom, symbol in script.symbols.items()
        if isinstance(atom, Var)
    }
    return values if all(holds(condition, values) for condition in conditions) else "unknown"
