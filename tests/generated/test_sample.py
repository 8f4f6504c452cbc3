"""The random terms are worth testing on: they cover the core, differ, and are not tiny."""

import statistics
from collections import Counter
from functools import cache

from tests.generated.features import EVERYTHING, features_of
from tests.generated.integers import within
from tests.generated.judge import Domain, broken_rules
from tests.generated.sampling import for_seeds, well_formed_term
from weaves.spec.nodes import Broadcast


@cache
def samples():
    return for_seeds(150, well_formed_term)


def test_the_sample_covers_every_construct_operator_and_kind_of_step():
    uses = Counter(feature for sample in samples() for feature in features_of(sample))
    assert EVERYTHING - uses.keys() == set()
    print("rarest features", uses.most_common()[-3:])


def test_the_terms_differ_and_have_several_operators():
    roots = [len(list(within(sample.node, Broadcast))) for sample in samples()]
    print("operators", {"median": statistics.median(roots), "most": max(roots)})
    distinct = len({sample.node for sample in samples()})
    print("distinct terms", distinct)
    assert distinct > 0.995 * len(samples())  # short chains of layers can coincide
    assert statistics.median(roots) >= 8
    assert statistics.mean(count >= 3 for count in roots) > 0.95
    assert statistics.mean(bool(sample.sizes) for sample in samples()) > 0.9


def test_the_terms_are_well_formed_where_they_are_run():
    for sample in samples():
        assert sample.sizes in Domain(sample.node, sample.assume), sample
        assert not broken_rules(sample.node, sample.sizes), sample
