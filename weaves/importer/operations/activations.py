"""Activations and softmax."""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as functional

from weaves.importer import algebra, movement, views
from weaves.importer.formulas import finished, formula, is_plain, kernel, where
from weaves.importer.pairing import stretches_to
from weaves.importer.path import current
from weaves.importer.pointwise import apply, cast, noise
from weaves.importer.registry import operation, probe
from weaves.importer.values import Extent, Scalar, Value
from weaves.spec.conditions import equal

_native = torch._C._nn
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@kernel(torch.relu)
def relu(input: Value) -> Value:
    return apply("relu", input)


@kernel(_native.gelu)
def gelu(input: Value, *, approximate: str = "none") -> Value:
    return apply("gelu_tanh" if approximate == "tanh" else "gelu", input)


@kernel(_native.silu)
def silu(input: Value) -> Value:
    return apply("silu", input)


@formula(_native.mish)
def mish(input: Value) -> Value:
    return input * apply("tanh", apply("softplus", input))


@formula(functional.softplus)
def softplus(input: Value, beta: Scalar = 1, threshold: Scalar = 20) -> Value:
    if is_plain(beta, 1):
        return where(input > threshold, input, apply("softplus", input))
    return where(input * beta > threshold, input, apply("softplus", input * beta) / beta)


@operation("log_sigmoid", layout="contiguous", any_rank=True)
def log_sigmoid(input: Value) -> Value:
    probe(functional.logsigmoid, input)
    return -apply("softplus", -input)


def _clamped(x: Value, low: Scalar, high: Scalar) -> Value:
    return apply("minimum", apply("maximum", x, low), high)


@operation("hardtanh", layout="preserve", any_rank=True)
def hardtanh(input: Value, min_val: Scalar = -1, max_val: Scalar = 1) -> Value:
    dtype = probe(_native.hardtanh, input, min_val, max_val)
    if not dtype.is_floating_point:
        min_val, max_val = (int(x) if type(x) is float else x for x in (min_val, max_val))
    return cast(_clamped(input, min_val, max_val), dtype)


@operation("relu6", layout="preserve", any_rank=True)
def relu6(input: Value) -> Value:
    return hardtanh(input, 0, 6)


@formula(_native.hardsigmoid)
def hardsigmoid(input: Value) -> Value:
    return _clamped(input + 3, 0, 6) / 6


@formula(_native.hardswish)
def hardswish(input: Value) -> Value:
    return input * hardsigmoid(input)


@formula(_native.leaky_relu)
def leaky_relu(input: Value, negative_slope: Scalar = 0.01) -> Value:
    return where(input > 0, input, input * negative_slope)


@formula(_native.elu)
def elu(input: Value, alpha: Scalar = 1, scale: Scalar = 1, input_scale: Scalar = 1) -> Value:
    below = apply("expm1", apply("minimum", input, 0) * input_scale) * alpha
    return where(input > 0, input, below) * scale


@formula(torch.selu)
def selu(input: Value) -> Value:
    return elu(input, SELU_ALPHA, SELU_SCALE)


@formula(torch.celu)
def celu(input: Value, alpha: float = 1.0) -> Value:
    return elu(input, alpha, 1, 1 / alpha)


@formula(torch.threshold)
def threshold(input: Value, threshold: Scalar, value: Scalar) -> Value:
    if not input.dtype.is_floating_point:
        threshold, value = (int(x) if type(x) is float else x for x in (threshold, value))
    return where(input <= threshold, value, input)


@formula(torch.hardshrink)
def hardshrink(input: Value, lambd: Scalar = 0.5) -> Value:
    return where(apply("abs", input) <= lambd, 0, input)


@formula(functional.softshrink)
def softshrink(input: Value, lambd: float = 0.5) -> Value:
    return input - _clamped(input, -lambd, lambd)


@operation("rrelu", layout="usual", any_rank=True, random=True)
def rrelu(
    input: Value,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: torch.Generator | None = None,
) -> Value:
    probe(torch.rrelu, input, lower, upper, training)
    if not training:
        return leaky_relu(input, (lower + upper) / 2)
    slopes = noise(input.dims, "uniform", input.dtype) * (upper - lower) + lower
    return where(input > 0, input, input * slopes)


@operation("prelu", layout="preserve")
def prelu(input: Value, weight: Value) -> Value:
    probe(torch.prelu, input, weight)
    slopes = weight
    if weight.rank and input.rank < 2:
        current().need(equal(weight.numel, 1), f"{input} has one channel, but {weight} slopes")
        slopes = movement.reshaped(weight, ())
    elif weight.rank:
        stretches_to(weight.dims, input.dims[1:2], "the slopes")
        slopes = movement.routed(weight, input.dims, (1,))
    with current().unsuspecting():
        return where(input > 0, input, input * slopes)


@operation("glu", layout="own", any_rank=True)
def glu(input: Value, dim: Extent = -1) -> Value:
    probe(_native.silu, input)
    if not input.rank:
        current().fail("a tensor with no dimensions cannot be halved")
    at = input.position(dim)
    size = input.sizes[at]
    current().need(equal(size % 2, 0), f"axis `{input.dims[at].render()}` must have an even size")
    first, second = (views.narrow(input, at, start, size // 2) for start in (0, size // 2))
    return finished(first * apply("sigmoid", second), input.dtype, (first, second))


def _softmax(log: bool, input: Value, dim: Extent, dtype: torch.dtype | None = None) -> Value:
    x, at = cast(input, dtype or input.dtype), input.position(dim)
    if not x.dtype.is_floating_point:
        current().need(equal(x.numel, 0), f"it is not implemented for {x.dtype}")
        return x
    return algebra.softmax(x, (at,) if x.rank else (), log)


for _name in ("softmax", "log_softmax"):
    operation(_name, f"special_{_name}", layout="contiguous", any_rank=True)(
        partial(_softmax, _name != "softmax")
    )
