"""How many examples a property runs on, and the seeds that Hypothesis draws for them."""

import os

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.generated.notation import notation_term
from tests.generated.terms import random_term

SEEDS = st.binary(min_size=7, max_size=7).map(int.from_bytes)
"""Terms grow from a seed: that is many times faster than drawing each choice."""


def well_formed_term(number, tame=False):
    """One term in seven comes from the public notation, and the rest straight from the core."""
    return notation_term(number) if number % 7 == 3 else random_term(number, tame)


def seeded(default, share=1, shrink=True):
    """The same examples on every run: `default` of them, or a `share` of WEAVES_EXAMPLES."""
    asked = os.environ.get("WEAVES_EXAMPLES")
    options = settings(
        max_examples=max(default, round(int(asked) * share)) if asked else default,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(int(os.environ.get("WEAVES_SEED", 0)))(options(test))


def for_seeds(default, prove, share=1):
    """Run `prove` on Hypothesis's seeds, and list what it gives, for the test to tally."""
    results = {}

    @seeded(default, share, shrink=False)
    @given(SEEDS)
    def run(number):
        results[number] = prove(number)

    run()
    return list(results.values())
