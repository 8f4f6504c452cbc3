"""[T-SIZE] [T-CONDITION] [T-BOUNDS] Normal forms and bounds, against Python's own integers."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from tests.generated import ranges
from tests.generated.formulas import NAMES, claims, expressions, parsed, points, python_values
from tests.generated.integers import extents, truth_of, value_of
from tests.generated.sampling import seeded
from weaves.spec import conditions, datatypes
from weaves.spec import operators as op
from weaves.spec.arrays import BOOL, Array, Axis, Datatype
from weaves.spec.expressions import parse_condition, parse_size
from weaves.spec.sizes import Var

POINTS = points((0, 1, 2, 5)) + points((-3, 7))


def at(point):
    return {Var(name): value for name, value in point.items()}


@seeded(150)
@given(expressions())
def test_a_normal_form_has_the_value_that_python_gives(text):
    size = parsed(parse_size, text)
    for point, value in python_values(text, POINTS):
        assert size.evaluate(at(point)) == value_of(size, at(point)) == value, (size, point)


@seeded(100)
@given(expressions())
def test_a_rendered_size_reads_back(text):
    size = parsed(parse_size, text)
    assert parse_size(size.render()) == size
    for point, value in python_values(size.render(), POINTS):
        assert size.evaluate(at(point)) == value, (size, point)


@seeded(100)
@given(expressions(), st.sampled_from(NAMES), expressions(2))
def test_substitution_is_evaluation_at_the_substituted_value(text, name, inner):
    size = parsed(parse_size, text).substitute({Var(name): parsed(parse_size, inner)})
    for point, argument in python_values(inner, POINTS):
        for _, value in python_values(text, [{**point, name: argument}]):
            assert size.evaluate(at(point)) == value, (size, point)


@seeded(80)
@given(claims())
def test_a_condition_and_its_negation_and_its_text_agree_with_python(text):
    condition = parsed(parse_condition, text)
    negated, reread = conditions.negation(condition), parse_condition(conditions.render(condition))
    for point, truth in python_values(text, POINTS):
        assert conditions.holds(condition, at(point)) == truth_of(condition, at(point)) == truth
        assert conditions.holds(negated, at(point)) != truth
        assert conditions.holds(reread, at(point)) == truth


BOUNDS = st.none() | st.sampled_from("0 1 2 -1 -3 n -n n-1 m m-n n-3 n*m n//2".split()).map(
    parse_size
)
INTEGER_TYPES = st.builds(Datatype, st.just("int"), BOUNDS, BOUNDS) | st.just(BOOL)
ACTIONS = [op.Elementwise(function) for function in (*ranges.ON_INTEGERS, "where")]
ACTIONS += [op.Reduce(fold) for fold in ("sum", "prod", "max", "min")]
ACTIONS += [op.Contract(((0,), (0,))), op.Contract(((0,), (1,), ())), op.Cast("int")]
ACTIONS += [op.Concatenate(), op.ScatterAdd(), op.TopK()]


@seeded(300)
@given(st.sampled_from(ACTIONS), st.lists(INTEGER_TYPES, min_size=3, max_size=3))
def test_integer_bounds_hold_every_value(action, types):
    axis = Axis(parse_size("max(n - 1, 0)"))
    taken, made = ([(axis,) * rank for rank in side] for side in op.target_ranks(action, (1, 1)))
    results = datatypes.results(action, tuple(map(Array, types, taken)), tuple(made))
    for n, m in itertools.product(range(5), repeat=2):
        sizes = at({"n": n, "m": m})
        given_values = [ranges.declared(datatype, sizes) for datatype in types[: len(taken)]]
        divides = action in (op.Elementwise("floordiv"), op.Elementwise("mod"))
        if any(values.empty for values in given_values):
            continue
        if divides and given_values[1].low <= 0 <= given_values[1].high:  # [W-DIVISOR]
            continue
        shapes = ([extents(shape, sizes) for shape in side] for side in (taken, made))
        for datatype, found in zip(results, ranges.results(action, given_values, *shapes, sizes)):
            assert datatype.kind == found.kind
            assert found.inside(ranges.declared(datatype, sizes)), (datatype, found, sizes)
