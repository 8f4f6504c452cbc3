"""The runtime computes what the semantics means, by the cross-check and by direct comparison."""

from collections import Counter
from dataclasses import replace

import numpy as np
import torch

import weaves as wv
from tests.generated.running import Run, drawn_noise, limits
from tests.generated.sampling import for_seeds, well_formed_term
from tests.generated.values import meaning, named_sizes, random_values

TOLERANCE = {torch.float64: 1e-9, torch.float32: 1e-6, torch.float16: 4e-3, torch.bfloat16: 3e-2}
KERNELS = ("attention", "convolution", "pooling", "linear", "norm")


def compare(sample, array, expected, tensor):
    """How many elements of one output are defined, all of which must agree."""
    kind, machine = array.datatype.kind, array.datatype.machine
    dtype = {"bool": "bool", "int": "int64", "real": machine or "float64"}[kind]
    assert (tensor.dtype, tensor.shape) == (getattr(torch, dtype), expected.shape), sample
    wanted, found = expected.astype(float), tensor.detach().double().numpy()
    defined, tolerance = ~np.isnan(wanted), TOLERANCE.get(tensor.dtype, 0)
    np.testing.assert_allclose(
        found[defined], wanted[defined], rtol=tolerance, atol=tolerance, err_msg=repr(sample)
    )
    return int(defined.sum())


def strided(tensor):
    """The same elements as a transposed view with gaps, part of the way into its storage."""
    order = tuple(reversed(range(tensor.dim())))
    padded = torch.stack([torch.ones_like(tensor).permute(order), tensor.permute(order)], dim=-1)
    return padded.contiguous()[..., 1].permute(order)


def agrees_directly(seed):
    sample = well_formed_term(seed)
    values = random_values(sample.node, sample.sizes)
    run, tally = Run(sample, values), Counter(terms=1)
    run.inputs = [strided(tensor) if seed % 2 else tensor for tensor in run.inputs]
    untouched = [tensor.clone() for tensor in run.inputs]
    for training in (True, False) if values.noise else (True,):
        run.module.train(training)
        steps = run.steps()
        given = replace(values, noise=drawn_noise(steps, values.noise))
        expected = meaning(sample, given, training=training)
        for output in zip(sample.node.cod, expected, run.outputs(), strict=True):
            tally["elements compared"] += compare(sample, *output)
    assert all(map(torch.equal, run.inputs, untouched)), sample
    labels = {step.label.split(" > ")[-1] for step in steps}
    tally.update(kernel for kernel in KERNELS if any(kernel in label for label in labels))
    return tally + Counter({"terms with an element": int(tally["elements compared"] > 0)})


def test_outputs_equal_the_semantics_in_float64():
    tally = sum(for_seeds(150, agrees_directly), Counter())
    print("direct comparison", dict(tally))
    assert tally["terms with an element"] > 0.8 * tally["terms"]
    assert all(tally[kernel] for kernel in KERNELS), tally


def passes_the_crosscheck(seed):
    sample = well_formed_term(seed)
    sizes = named_sizes(sample) if seed % 10 else None  # without them it tries several of its own
    report = wv.crosscheck(wv.Term(sample.node), assume=limits(sample), sizes=sizes)
    assert report.verdict != "mismatch", (sample, report.render())
    return Counter({report.verdict: 1, "elements compared": report.compared})


def test_the_crosscheck_finds_no_mismatch():
    tally = sum(for_seeds(30, passes_the_crosscheck), Counter())
    print("cross-check", dict(tally))
    assert tally["inconclusive"] <= tally["agrees"] / 10
