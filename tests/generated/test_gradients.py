"""Gradients with respect to inputs and weights pass `gradcheck`, at fixed noise."""

from collections import Counter

import torch

from tests.generated.running import Run
from tests.generated.sampling import for_seeds, well_formed_term
from tests.generated.values import random_values

STEP = 1e-6
NOTHING = torch.zeros(0, dtype=torch.float64)


def as_function(run):
    """The module as a function from its real inputs and its parameters to its real outputs."""
    real = [i for i, tensor in enumerate(run.inputs) if tensor.is_floating_point()]
    weights = dict(run.module.named_parameters())

    def function(*tensors):
        inputs = dict(enumerate(run.inputs)) | dict(zip(real, tensors))
        outputs = run.outputs(inputs.values(), dict(zip(weights, tensors[len(real) :])))
        return torch.cat([y.flatten() for y in outputs if y.is_floating_point()] + [NOTHING])

    point = [run.inputs[i] for i in real] + list(weights.values())
    return function, [
        tensor.detach().clone(memory_format=torch.contiguous_format).requires_grad_()
        for tensor in point
    ]


def slopes(function, point):
    """Differences along one random direction: forward, backward, and forward by a shorter step."""
    generator = torch.Generator().manual_seed(0)
    direction = [torch.randn(x.shape, generator=generator, dtype=x.dtype) for x in point]

    def moved(step):
        return function(*(x + step * d for x, d in zip(point, direction)))

    with torch.no_grad():
        return [(moved(step) - moved(0)) / step for step in (STEP, -STEP, STEP / 37)]


def passes_gradcheck(seed):
    sample = well_formed_term(seed, tame=True)
    function, point = as_function(
        Run(sample, random_values(sample.node, sample.sizes, smooth=True))
    )
    slope, *others = slopes(function, point)
    if not slope.isfinite().all():
        return Counter(["not finite"])
    if not all(torch.allclose(slope, other, rtol=1e-2, atol=1e-3) for other in others):
        return Counter(["at a kink"])
    if not any(x.numel() for x in point) or not slope.numel():
        return Counter(["nothing to differentiate"])
    try:
        torch.autograd.gradcheck(function, point, eps=STEP)
    except Exception as error:
        error.add_note(repr(sample))
        raise
    return Counter(["passed" if slope.any() else "passed, with zero gradient"])


def test_gradients_match_finite_differences():
    tally = sum(for_seeds(40, passes_gradcheck), Counter())
    print("gradcheck", dict(tally))
    assert tally["passed"] > 0.6 * tally.total()
    assert tally["not finite"] + tally["at a kink"] < 0.1 * tally.total()
