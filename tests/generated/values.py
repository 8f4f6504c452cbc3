"""Random inputs, weights and noise for a term, and what the semantics makes of them."""

import math
from dataclasses import dataclass

import numpy as np

import weaves as wv
from tests.generated import ranges
from tests.generated.integers import extents, free_sizes
from weaves.spec.expressions import parse_condition
from weaves.spec.hidden import noise_sites, parameters
from weaves.spec.naming import Names
from weaves.spec.operators import Noise


@dataclass(frozen=True)
class Values:
    inputs: list
    weights: dict
    noise: list


def random_array(rng, array, sizes, smooth=False):
    """Reals are small eighths, which every format holds and which often tie, unless `smooth`."""
    shape = tuple(max(0, extent) for extent in extents(array.shape, sizes))
    values = ranges.declared(array.datatype, sizes)
    if values.kind == "real":
        return np.asarray(rng.uniform(-2, 2, shape) if smooth else rng.integers(-16, 17, shape) / 8)
    low = values.low if values.low > -ranges.FAR else min(-3, values.high)
    high = values.high if values.high < ranges.FAR else max(3, low)
    drawn = rng.integers(low, max(low, high), shape, endpoint=True)
    return np.asarray(drawn, dtype=bool if values.kind == "bool" else np.int64)


def _noise(rng, site, sizes):
    drawn = random_array(rng, site.array, sizes)
    if drawn.dtype == bool:
        rate = site.root.operator.rate
        return drawn if 0 < rate < 1 else np.full(drawn.shape, rate == 0)
    normal = site.root.operator == Noise("normal")
    return rng.standard_normal(drawn.shape) if normal else rng.random(drawn.shape)


def has_values(node, sizes):
    """Whether there are inputs and weights at all: `int<0>` has no values."""
    arrays = [*node.dom, *(parameter.weight.array for parameter in parameters(node).values())]
    return not any(ranges.declared(array.datatype, sizes).empty for array in arrays)


def random_values(node, sizes, seed=0, smooth=False):
    rng = np.random.default_rng(seed)
    weights = {
        name: random_array(rng, parameter.weight.array, sizes, smooth)
        for parameter in parameters(node).values()
        for _, name in parameter.instances(sizes)
    }
    inputs = [random_array(rng, array, sizes, smooth) for array in node.dom]
    return Values(inputs, weights, [_noise(rng, site, sizes) for site in noise_sites(node)])


def named_sizes(sample):
    return Names(sample.node).show(sample.sizes)


def distribution(sample, values, node=None, training=True):
    """What `sample` means, or a rewriting of it, whose `node` may have lost sizes and weights."""
    node, sizes, weights = node or sample.node, named_sizes(sample), values.weights
    assume = sample.assume
    if node is not sample.node:
        sizes, weights, assume = _carried_over(sample, weights, node)
    kernel = wv.denote(wv.Term(node), assume=assume)
    return kernel(
        *values.inputs, weights=weights, noise=values.noise, sizes=sizes, training=training
    )


def _carried_over(sample, weights, node):
    left, before = set(free_sizes(node)), parameters(sample.node)
    sizes = Names(node).show(sample.sizes)
    weights = {
        name: weights[before[key].name_at(repetition)]
        for key, parameter in parameters(node).items()
        for repetition, name in parameter.instances(sample.sizes)
    }
    return sizes, weights, [t for t in sample.assume if set(free_sizes(parse_condition(t))) <= left]


def meaning(sample, values, node=None, training=True):
    return distribution(sample, values, node, training).only()


def spelled_out(outputs):
    """Exact outputs in a form that compares equal when they are, undefined elements included."""
    return tuple(
        (array.shape, tuple("undefined" if _is_nan(x) else x for x in array.flat))
        for array in outputs
    )


def _is_nan(x):
    return isinstance(x, float) and math.isnan(x)
