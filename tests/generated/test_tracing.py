"""`torch.compile` and `torch.export` take a random term whole, and compute what its module does."""

import random
from collections import Counter
from dataclasses import replace

import pytest
import torch

import weaves as wv
from tests.generated.running import Run, inputs_of
from tests.generated.sampling import for_seeds, well_formed_term
from tests.generated.values import has_values, named_sizes, random_values

OTHER_CALLS = 3


def calls(sample, run):
    """Arguments at the sample's sizes, and at a few others that the module takes."""
    yield run.inputs, run.sizes
    rng, found = random.Random(0), {tuple(sample.sizes.values())}
    for _ in range(30):
        sizes = {var: rng.choice((n, n, rng.randint(1, 6))) for var, n in sample.sizes.items()}
        if tuple(sizes.values()) in found or not has_values(sample.node, sizes):
            continue
        inputs = inputs_of(sample.node, random_values(sample.node, sizes))
        named = named_sizes(replace(sample, sizes=sizes))
        try:
            run.module(*inputs, **named)
        except wv.BadInput:
            continue
        yield inputs, named
        found.add(tuple(sizes.values()))
        if len(found) > OTHER_CALLS:
            return


def assert_agree(sample, functions, inputs, sizes):
    results = []
    for function in functions:
        torch.manual_seed(0)
        results.append(function(*inputs, **sizes))
    torch.testing.assert_close(*results, equal_nan=True, msg=lambda text: f"{sample}: {text}")


def traces_whole(seed, dynamic=None):
    sample = well_formed_term(seed)
    run, tally = Run(sample, random_values(sample.node, sample.sizes)), Counter(terms=1)
    torch.compiler.reset()
    compiled = torch.compile(run.module, fullgraph=True, dynamic=dynamic, backend="eager")
    for call in calls(sample, run):
        assert_agree(sample, (compiled, run.module), *call)
        tally["calls"] += 1
    return tally


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_random_term_is_one_graph(dynamic):
    tally = sum(for_seeds(4, lambda seed: traces_whole(seed, dynamic), share=0.1), Counter())
    print("torch.compile", dict(tally))
    assert tally["calls"] > tally["terms"]


def exports(seed):
    sample = well_formed_term(seed)
    run = Run(sample, random_values(sample.node, sample.sizes))
    exported = torch.export.export(run.module, tuple(run.inputs), run.sizes).module()
    assert_agree(sample, (exported, run.module), run.inputs, run.sizes)
    return Counter(terms=1)


def test_a_random_term_is_exported():
    print("torch.export", dict(sum(for_seeds(10, exports, share=0.1), Counter())))
