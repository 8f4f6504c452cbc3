"""The laws of the algebra, as equations between exact distributions."""

from fractions import Fraction

import numpy as np
import pytest

import weaves as wv

HALF, QUARTER = Fraction(1, 2), Fraction(1, 4)
X = np.array([[1, 2], [3, 5], [7, 11]])


def law(term, *arrays, **options):
    outcomes = wv.denote(term)(*arrays, **options).items()
    found = {tuple((a.shape, tuple(a.flat)) for a in arrays): p for arrays, p in outcomes}
    assert len(found) == len(outcomes) and sum(found.values()) == 1
    return found


def flat(term, *arrays):
    return {sum((a for _, a in outcome), ()): p for outcome, p in law(term, *arrays).items()}


def drop(axes=""):
    return axes >> wv.dropout(0.25) if axes else wv.dropout(0.25)


def test_repeat_then_dropout_has_four_outcomes_and_dropout_then_repeat_two():
    repeat = wv.reindex("n -> n r").configure(r=2)
    assert flat(repeat @ ("n r" >> wv.dropout(0.5)), [3]) == dict.fromkeys(
        [(0, 0), (0, 6), (6, 0), (6, 6)], QUARTER
    )
    assert flat(("n" >> wv.dropout(0.5)) @ repeat, [3]) == {(0, 0): HALF, (6, 6): HALF}
    sixteenths = {(0, 0): 1, (0, 4): 3, (4, 0): 3, (4, 4): 9}
    assert flat(repeat @ drop("n r"), [3]) == {k: Fraction(n, 16) for k, n in sixteenths.items()}


def test_composition_sums_over_the_middle():
    assert flat(drop() @ drop(), 9) == {(0,): Fraction(7, 16), (16,): Fraction(9, 16)}


def test_composition_is_associative_and_interchanges_with_the_product():
    f, g, h = drop(), wv.elementwise("exp"), wv.dropout(0.5)
    assert law((f @ g) @ h, 3) == law(f @ (g @ h), 3)
    assert law((f * h) @ (g * f), 3, 6) == law((f @ g) * (h @ f), 3, 6)


def test_copy_is_natural_only_for_deterministic_terms_and_delete_always():
    copy = wv.wires("n", 0, 0)
    exp = "n" >> wv.elementwise("exp")
    assert law(exp @ copy, [1, 2]) == law(copy @ (exp * exp), [1, 2])
    assert len(law(drop("n") @ copy, [1])) == 2
    assert len(law(copy @ (drop("n") * drop("n")), [1])) == 4
    assert law(drop("n") @ wv.wires("n"), [1, 2]) == {(): 1}


def test_reindexing_is_a_contravariant_functor():
    first = wv.reindex("n -> o", n="2*o + 1").configure(o=4)
    second = wv.reindex("o -> p", o="3 - p").configure(p=3)
    both = wv.reindex("n -> p", n="2*(3 - p) + 1").configure(p=3)
    assert flat(first @ second, range(8)) == flat(both, range(8)) == {(7, 5, 3): 1}


def test_lifting_preserves_identity_composition_and_product():
    f, g = drop("n"), wv.reduce("[n]", "sum")
    assert law("b" >> wv.identity("n"), X) == law(wv.identity("b n"), X)
    assert law("b" >> (f @ g), X) == law(("b" >> f) @ ("b" >> g), X)
    assert law("b" >> (f * g), X, X) == law(("b" >> f) * ("b" >> g), X, X)
    assert law("a" >> ("b" >> drop()), X) == law("a b" >> drop(), X)


def test_slicing_a_lift_is_running_on_the_slice():
    f = drop("n") @ wv.softmax("[n]")
    row = wv.reindex("b n -> n", b=1)
    assert law(("b" >> f) @ row, X) == law(row @ f, X) == law(f, X[1])


@pytest.mark.parametrize(
    ("formula", "random", "slides"),
    [("2 - o", True, True), ("0*o", False, True), ("0*o", True, False)],
)
def test_sliding_needs_determinism_or_an_injection(formula, random, slides):
    eta = wv.reindex("n -> o", n=formula).configure(o=2)
    f = drop("n") if random else "n" >> wv.elementwise("tanh")
    assert (law(f @ eta, [1, 2, 3]) == law(eta @ f, [1, 2, 3])) == slides


def test_a_guarded_map_does_not_slide():
    pad = wv.reindex("n -> o", n="o - 1", fill=0).configure(o="n + 1")
    exp = "n" >> wv.elementwise("exp")
    assert flat(pad @ exp, [0]) == {(1, 1): 1} and flat(exp @ pad, [0]) == {(0, 1): 1}


def test_a_distribution_is_its_term_averaged_over_the_noise():
    term = drop("n") @ wv.reduce("[n]", "sum")
    averaged = {}
    for kept in ([a, b] for a in (False, True) for b in (False, True)):
        (outcome,) = law(term, [3, 3], noise=[kept])
        chance = Fraction(3 ** sum(kept), 16)
        averaged[outcome] = averaged.get(outcome, 0) + chance
    assert averaged == law(term, [3, 3])


def test_steps_of_a_scan_have_independent_noise():
    assert flat(wv.dropout(0.5).repeat(3), 1) == {(0,): Fraction(7, 8), (8,): Fraction(1, 8)}
