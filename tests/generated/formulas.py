"""Hypothesis strategies for size expressions and claims, as Python text that Python can judge."""

import itertools

from hypothesis import assume
from hypothesis import strategies as st

from weaves.spec.errors import BadText

NAMES = ("n", "m", "k")
FORMS = (
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} // {})",
    "({} % {})",
    "min({}, {})",
    "max({}, {})",
)


def expressions(max_leaves=7):
    leaves = st.sampled_from(NAMES) | st.sampled_from((1, 2, 3, 0, 4, 6, -1, -2)).map("({})".format)

    def combined(parts):
        return st.builds(str.format, st.sampled_from(FORMS), parts, parts)

    return combined(st.recursive(leaves, combined, max_leaves=max_leaves))


def claims(max_leaves=3):
    relations = st.sampled_from(("<", "<=", ">", ">=", "==", "!="))
    sides = expressions(max_leaves)
    forms = st.sampled_from(("({} and {})", "({} or {})", "(not {} or {})"))
    comparisons = st.builds("({} {} {})".format, sides, relations, sides | st.sampled_from(NAMES))
    return st.recursive(comparisons, lambda c: st.builds(str.format, forms, c, c), max_leaves=3)


def parsed(parse, text):
    try:
        return parse(text)
    except BadText as error:
        assert "divides by zero" in str(error)
        assume(False)


def points(values):
    return [dict(zip(NAMES, point)) for point in itertools.product(values, repeat=len(NAMES))]


def python_values(text, candidates):
    """Each of `candidates` at which Python can evaluate `text`, with the value there."""
    code = compile(text, "<size>", "eval")
    for point in candidates:
        try:
            yield point, eval(code, {}, point)
        except ZeroDivisionError:
            continue
