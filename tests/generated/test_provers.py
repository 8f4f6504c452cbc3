"""Neither prover proves a false claim, however nearly true it is."""

import itertools
from collections import Counter

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.generated.formulas import NAMES, claims, expressions, parsed
from tests.generated.integers import truth_of, value_of
from tests.generated.sampling import seeded
from weaves.checker.prover import proves
from weaves.checker.solver import solve
from weaves.spec.conditions import at_least, at_most, equal, unequal
from weaves.spec.expressions import parse_condition, parse_size
from weaves.spec.sizes import Size, Var

GRID = dict(zip(map(Var, NAMES), np.array(list(itertools.product(range(-3, 8), repeat=3))).T))
FLOORS = st.lists(st.sampled_from((1, 1, 1, 0, 2, -3)), min_size=3, max_size=3)


def situation(floors, texts, text):
    """Hypotheses, a size, and its values at the points of the grid that satisfy them."""
    known = [at_least(Size.of(var), floor) for var, floor in zip(GRID, floors)]
    known += [parsed(parse_condition, hypothesis) for hypothesis in texts]
    size = parsed(parse_size, text)
    allowed = np.logical_and.reduce(np.broadcast_arrays(*(truth_of(c, GRID) for c in known)))
    assume(allowed.any() and size.variables)
    return known, size, value_of(size, GRID)[allowed]


def test_the_quick_prover_proves_no_bound_that_is_off_by_one():
    tally = Counter()

    @seeded(40, share=0.1)
    @given(FLOORS, st.lists(claims(), max_size=2), expressions())
    def run(floors, texts, text):
        known, size, values = situation(floors, texts, text)
        least, greatest = int(values.min()), int(values.max())
        assert not proves(known, at_least(size, least + 1))
        assert not proves(known, at_most(size, greatest - 1))
        assert not proves(known, unequal(size, int(values[len(values) // 2])))
        assert least == greatest or not proves(known, equal(size, least))
        tight = proves(known, at_least(size, least)) or proves(known, at_most(size, greatest))
        tally.update({"sizes": 1, "with a tight bound proved": tight})

    run()
    print("quick prover", dict(tally))
    assert tally["with a tight bound proved"] > tally["sizes"] / 3


@seeded(10, share=0.05)
@given(FLOORS, st.lists(claims(), max_size=2), expressions(), st.integers(0, 10**4))
def test_z3_is_told_the_value_that_a_size_has(floors, texts, text, choice):
    known, size, values = situation(floors, texts, text)
    assert solve([*known, equal(size, int(values[choice % len(values)]))]) != "unsat"
    point = {var: int(column[choice % len(column)]) for var, column in GRID.items()}
    pinned = [equal(Size.of(var), value) for var, value in point.items()]
    assert solve([*pinned, unequal(size, value_of(size, point))]) == "unsat"
