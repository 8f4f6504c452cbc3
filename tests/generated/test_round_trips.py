"""Every rewriting of a term keeps its exact meaning under the semantics."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

import weaves as wv
from tests.generated.integers import extents, within
from tests.generated.sampling import for_seeds, well_formed_term
from tests.generated.values import distribution, meaning, named_sizes, random_values, spelled_out
from weaves.spec.hidden import expose_noise, expose_weights, noise_sites, parameters
from weaves.spec.hypergraph import canonical, from_hypergraph, to_hypergraph
from weaves.spec.lifting import without_lifts
from weaves.spec.naming import Names
from weaves.spec.nodes import Lift, Weight
from weaves.spec.operators import Categorical, Noise, Stochastic


def through_canonical_graph(node):
    return from_hypergraph(canonical(to_hypergraph(node)))


def same_meaning(sample, node, values, expected):
    return spelled_out(meaning(sample, values, node)) == expected


def same_where_defined(expected, found):
    """[T-ARRAY] An exposed categorical gives some position where the hidden one is undefined."""
    return all(
        shape == other and all(x in ("undefined", y) for x, y in zip(flat, others))
        for (shape, flat), (other, others) in zip(expected, found, strict=True)
    )


def by_name(sample, node):
    """`sample` with a `node` that has the same public names, whatever its internal ones."""
    sizes = {Names(node).variable(name): value for name, value in named_sizes(sample).items()}
    return replace(sample, node=node, sizes=sizes)


def stacked_weights(sample, values):
    for parameter in parameters(sample.node).values():
        arrays = [values.weights[name] for _, name in parameter.instances(sample.sizes)]
        yield np.array(arrays).reshape(extents(parameter.stacked.shape, sample.sizes))


def keeps_its_meaning(seed):
    sample = well_formed_term(seed)
    node, values = sample.node, random_values(sample.node, sample.sizes)
    expected = spelled_out(meaning(sample, values))

    text = wv.dumps(wv.Term(node))
    loaded = wv.loads(text)
    assert loaded == wv.Term(node) and wv.dumps(loaded) == text, sample
    assert spelled_out(meaning(by_name(sample, loaded.node), values)) == expected, sample

    assert same_meaning(sample, from_hypergraph(to_hypergraph(node)), values, expected), sample

    flat = without_lifts(node)
    assert not list(within(flat, Lift)) and same_meaning(sample, flat, values, expected), sample

    bare = expose_weights(node)
    given = replace(values, inputs=[*stacked_weights(sample, values), *values.inputs])
    assert not list(within(bare, Weight)) and same_meaning(sample, bare, given, expected), sample

    # The canonical graph reorders the stochastic roots, so it is judged with their noise exposed.
    certain, given = (
        expose_noise(node),
        replace(values, inputs=values.inputs + values.noise, noise=[]),
    )
    assert not list(within(certain, Stochastic)), sample
    found = spelled_out(meaning(sample, given, certain))
    assert same_where_defined(expected, found), sample
    assert same_meaning(sample, through_canonical_graph(certain), given, found), sample

    elements = [x for _, flat in expected for x in flat]
    return Counter(terms=1, elements=len(elements), undefined=elements.count("undefined"))


def test_json_hypergraphs_and_exposure_keep_the_meaning():
    tally = sum(for_seeds(50, keeps_its_meaning), Counter())
    print("round trips", dict(tally))
    assert tally["elements"] > 5 * tally["terms"] and tally["undefined"] < tally["elements"] / 5


def few_outcomes(sample):
    """Whether the term is stochastic, with a distribution that is quick to list."""
    ways = 1
    for site in noise_sites(sample.node):
        if isinstance(site.root.operator, Noise):
            return False
        choice = isinstance(site.root.operator, Categorical)
        (each,) = extents(site.root.inputs[0].seen.shape, sample.sizes) if choice else (2,)
        ways *= each ** math.prod(extents(site.array.shape, sample.sizes))
    return 1 < ways <= 16


def keeps_its_distribution(seed):
    sample = next(s for i in range(1000) if few_outcomes(s := well_formed_term(seed + i)))
    values = replace(random_values(sample.node, sample.sizes), noise=None)

    def listed(node):
        pairs = distribution(sample, values, node).items()
        return {spelled_out(outputs): probability for outputs, probability in pairs}

    expected = listed(sample.node)
    assert sum(expected.values()) == 1, sample
    assert listed(from_hypergraph(to_hypergraph(sample.node))) == expected, sample
    assert listed(through_canonical_graph(sample.node)) == expected, sample
    return len(expected) > 1


def test_hypergraphs_keep_the_whole_distribution():
    spread = for_seeds(10, keeps_its_distribution, share=0.05)
    print("distributions", {"terms": len(spread), "with several outcomes": sum(spread)})
    assert sum(spread) > len(spread) / 3
