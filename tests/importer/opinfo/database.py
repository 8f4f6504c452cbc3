"""torch's OpInfo database, read without changing the state of the process."""

import os
import random
import types
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from unittest import mock

import hypothesis
import numpy
import torch

from tests.importer.opinfo.cases import leaves

DTYPES = (torch.float32, torch.int64, torch.bool)
MOST_ELEMENTS = 20_000


@dataclass(frozen=True)
class Entry:
    """An operation: its functions by their public names, and what draws its (args, kwargs)."""

    name: str
    spellings: dict[str, Callable]
    samples: Callable
    errors: Callable = list


@contextmanager
def seeded(seed):
    states = random.getstate(), numpy.random.get_state()
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        random.seed(seed)
        numpy.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            numpy.random.set_state(states[1])


@cache
def opinfo_entries():
    """Importing the database freezes `torch.backends` and loads a profile of Hypothesis."""
    profile = hypothesis.settings.get_current_profile_name()
    with seeded(0), mock.patch.dict(os.environ), torch.backends.__allow_nonbracketed_mutation():
        from torch.testing._internal.common_methods_invocations import op_db
    hypothesis.settings.load_profile(profile)
    return [
        Entry(
            ".".join(filter(None, (info.name, info.variant_test_name))),
            _spellings(info),
            partial(_samples, info),
            partial(_errors, info),
        )
        for info in op_db
        if info.supported_dtypes("cpu") & set(DTYPES)
    ]


def _spellings(info):
    found = {}
    for known in (info, *info.aliases):
        owner = torch
        for part in known.name.split("."):
            owner = getattr(owner, part, None)
        is_function = callable(owner) and not isinstance(owner, type)
        prefix = "torch." if is_function else "Tensor." * hasattr(torch.Tensor, known.name)
        found[prefix + known.name.removeprefix("torch.")] = _unseeded(known.op)
        for variant in (known.method_variant, known.inplace_variant):
            name = getattr(variant, "__name__", "")
            if variant is not None and variant is getattr(torch.Tensor, name, None):
                found.setdefault(f"Tensor.{name}", variant)
    for variant in (info.operator_variant, info.inplace_operator_variant):
        if variant is not None:
            found[f"operator.{variant.__name__}"] = variant
    return found


def _unseeded(function):
    """A random operation without the wrapper that hides its use of the generator."""
    if not isinstance(function, types.FunctionType):
        return function
    if "wrapper_set_seed" not in function.__code__.co_names:
        return function
    namespace = function.__globals__ | {"wrapper_set_seed": lambda f, *a, **k: f(*a, **k)}
    return types.FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )


def _samples(info, dtype):
    if dtype not in info.supported_dtypes("cpu"):
        return []
    with seeded(0):
        return _calls(info.sample_inputs_func(info, "cpu", dtype, False))


def _errors(info):
    if info.error_inputs_func is None:
        return []
    with seeded(0):
        return _calls(error.sample_input for error in info.error_inputs_func(info, "cpu"))


def _calls(samples):
    calls = (((sample.input, *sample.args), dict(sample.kwargs)) for sample in samples)
    return [call for call in calls if all(map(_can_be_an_input, leaves(call)))]


def _can_be_an_input(leaf):
    """Signatures describe dense tensors on the CPU that are not complex, with up to 64 axes."""
    return not isinstance(leaf, torch.Tensor) or (
        leaf.layout == torch.strided
        and leaf.device.type == "cpu"
        and not (leaf.is_complex() or leaf.is_quantized)
        and leaf.dim() <= 64
        and leaf.numel() <= MOST_ELEMENTS
    )
