"""A random term as a float64 module, with the arguments to call it on."""

import numpy as np
import torch

import weaves as wv
from tests.generated.integers import free_sizes
from tests.generated.values import named_sizes
from weaves.spec.hidden import parameters
from weaves.spec.naming import Names


def limits(sample):
    """The sample's assumptions, and values for just those sizes that its weights need."""
    shapes = tuple((p.stacked.shape, p.weight.fan_in) for p in parameters(sample.node).values())
    name = Names(sample.node)
    return [*sample.assume, *(f"{name(v)} == {sample.sizes[v]}" for v in free_sizes(shapes))]


def inputs_of(node, values):
    machines = (array.datatype.machine for array in node.dom)
    return [
        torch.tensor(given, dtype=machine and getattr(torch, machine))
        for machine, given in zip(machines, values.inputs)
    ]


class Run:
    def __init__(self, sample, values):
        weights = {name: torch.tensor(array) for name, array in values.weights.items()}
        model = wv.Model(wv.Term(sample.node), weights=weights)
        self.module = wv.compile(model, assume=limits(sample)).to(torch.float64)
        self.sizes, self.inputs = named_sizes(sample), inputs_of(sample.node, values)

    def options(self):
        """Every call draws the same noise."""
        return {"generator": torch.Generator().manual_seed(0), **self.sizes}

    def outputs(self, inputs=None, weights=None):
        arguments = tuple(self.inputs if inputs is None else inputs)
        result = torch.func.functional_call(self.module, weights or {}, arguments, self.options())
        return result if isinstance(result, tuple) else (result,)

    def steps(self):
        steps = []
        self.module.observed(steps.append, *self.inputs, **self.options())
        return steps


def drawn_noise(steps, unused):
    """[T-NOISE] What `steps` drew, written over the arrays `unused`."""
    noise = [np.array(array) for array in unused]
    for step in steps:
        for site, tensor in step.noise.items():
            noise[site][step.repetition] = tensor.detach().numpy()
    return noise
