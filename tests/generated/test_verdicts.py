"""The checker's verdicts, against brute force over small sizes."""

from collections import Counter

import weaves as wv
from tests.generated.damage import damaged_term
from tests.generated.judge import Domain, broken_rules
from tests.generated.sampling import for_seeds, well_formed_term
from tests.generated.terms import Sample
from tests.generated.values import has_values, meaning, random_values
from weaves.spec.naming import Names

LARGEST = 4


def checked(sample, **options):
    return wv.check(wv.Term(sample.node), assume=sample.assume, **options)


def is_verified(seed):
    sample = well_formed_term(seed)
    report = checked(sample)
    assert report.verdict == "verified", (sample, report.render())


def test_well_formed_terms_are_verified():
    for_seeds(150, is_verified)


def faults_at(sample, report, sizes):
    """[W-INDEX] The checker may leave a rule on integer bounds undecided, if it says so."""
    excused = {entry.rule for entry in report.undecided} & {"W-INDEX", "W-DIVISOR"}
    rules = broken_rules(sample.node, sizes)
    return rules - excused - ({"W-CARRY"} if "W-INDEX" in excused & rules else set())


def confirm_counterexamples(sample, report, domain):
    names, totals = Names(sample.node), []
    for counterexample in report.counterexamples:
        sizes = {names.variable(name): value for name, value in counterexample.sizes.items()}
        assert sizes in domain, (sample, counterexample)
        assert counterexample.rule in broken_rules(sample.node, sizes), (sample, counterexample)
        totals.append(sum(sizes.values()))
    for sizes in domain.up_to(min(totals), total=min(totals) - 1):
        assert not faults_at(sample, report, sizes), (sample, sizes, totals)


def agrees_with_brute_force(seed):
    kind, sample = damaged_term(seed)
    report, domain = checked(sample), Domain(sample.node, sample.assume)
    tally = Counter([report.verdict, *{found.rule for found in report.counterexamples}])
    if report.verdict == "refuted":
        confirm_counterexamples(sample, report, domain)
        return tally
    small = list(domain.up_to(LARGEST))
    for sizes in small:
        assert not faults_at(sample, report, sizes), (kind, sample, sizes, report.verdict)
    if report.verdict == "unknown":
        return tally
    assert not report.undecided, sample
    for sizes in [sizes for sizes in small if has_values(sample.node, sizes)][:2]:
        at_sizes = Sample(sample.recipe, sample.node, sample.assume, sizes)
        meaning(at_sizes, random_values(sample.node, sizes))
    return tally


def test_the_verdict_on_a_damaged_term_agrees_with_brute_force():
    tallies = for_seeds(100, agrees_with_brute_force)
    tally = sum(tallies, Counter())
    print("damaged terms", dict(tally.most_common()))
    assert tally["refuted"] > len(tallies) / 2 and tally["verified"] > len(tallies) / 10
    assert tally["unknown"] <= len(tallies) / 50


def z3_agrees(seed):
    _, sample = damaged_term(seed)
    default, alone = checked(sample), checked(sample, solver="z3")
    if "unknown" in (default.verdict, alone.verdict):
        return Counter(["undecided"])
    assert default.verdict == alone.verdict, sample
    if alone.verdict == "refuted":
        confirm_counterexamples(sample, alone, Domain(sample.node, sample.assume))
    return Counter([alone.verdict])


def test_z3_alone_gives_the_same_verdict():
    tally = sum(for_seeds(10, z3_agrees, share=0.05), Counter())
    print("z3 alone", dict(tally))
    assert tally["undecided"] <= tally.total() / 10
