"""Transcendental and special functions."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any

import torch
from torch import special

from weaves.importer.formulas import formula, is_infinite, kernel, shapes_only, where, widened
from weaves.importer.pointwise import apply, cast
from weaves.importer.registry import operation, probe
from weaves.importer.values import Value

_PRIMITIVES = {
    **dict.fromkeys("exp log sqrt rsqrt sin cos tan sinh cosh tanh".split(), ()),
    **{name: (f"special_{name}",) for name in ("expm1", "log1p", "erf")},
    **{name: (f"arc{name[1:]}",) for name in ("asin", "acos", "atan")},
    "sigmoid": ("special_expit",),
}


def _primitive(function: str, input: Value) -> Value:
    return apply(function, input)


for _name, _aliases in _PRIMITIVES.items():
    kernel(getattr(torch, _name), *_aliases)(partial(_primitive, _name))


@kernel(torch.atan2, "arctan2")
def atan2(input: Value, other: Value) -> Value:
    return apply("atan2", input, other)


@formula(torch.exp2, "special_exp2")
def exp2(input: Value) -> Value:
    return apply("pow", 2.0, input)


@formula(torch.log2)
def log2(input: Value) -> Value:
    """Exact at powers of two, as `ceil(log2(x))` needs."""
    estimate = apply("log", input) / math.log(2)
    nearest = apply("round", estimate)
    return where(apply("eq", exp2(nearest), input), nearest, estimate)


@formula(torch.log10)
def log10(input: Value) -> Value:
    estimate = apply("log", input) / math.log(10)
    nearest = apply("round", estimate)
    return where(apply("eq", apply("pow", 10.0, nearest), input), nearest, estimate)


@formula(torch.asinh, "arcsinh")
def asinh(input: Value) -> Value:
    def rising(x: Value) -> Value:
        return apply("log1p", x + x * x / (1 + apply("sqrt", x * x + 1)))

    side = where(input < 0, -1, 1)
    return rising(input * side) * side


@formula(torch.acosh, "arccosh")
def acosh(input: Value) -> Value:
    return apply("log", input + apply("sqrt", input - 1) * apply("sqrt", input + 1))


@formula(torch.atanh, "arctanh")
def atanh(input: Value) -> Value:
    return (apply("log1p", input) - apply("log1p", -input)) / 2


@formula(torch.erfc, "special_erfc")
def erfc(input: Value) -> Value:
    return 1 - apply("erf", input)


@formula(special.ndtr)
def ndtr(input: Value) -> Value:
    return (1 + apply("erf", input / math.sqrt(2))) / 2


@formula(torch.sinc, "special_sinc")
def sinc(input: Value) -> Value:
    at_zero = apply("eq", input, 0)
    angle = where(at_zero, 1, input) * math.pi
    return where(at_zero, 1, apply("sin", angle) / angle)


@formula(torch.logit, "special_logit")
def logit(input: Value, eps: float | None = None) -> Value:
    if eps is not None and eps >= 0:
        input = where(input < eps, eps, apply("minimum", input, 1 - eps))
    return apply("log", input) - apply("log1p", -input)


def _rescaled(factor: float, input: Value) -> Value:
    return input * factor


operation("deg2rad", layout="preserve", any_rank=True)(partial(_rescaled, math.pi / 180))
operation("rad2deg", layout="preserve", any_rank=True)(partial(_rescaled, 180 / math.pi))


@formula(torch.angle)
def angle(input: Value) -> Value:
    return where(input < 0, math.pi, where(apply("ne", input, input), input, 0))


@formula(torch.hypot)
def hypot(input: Value, other: Value) -> Value:
    x, y = cast(input, torch.float64), cast(other, torch.float64)  # or the squares overflow
    infinite = is_infinite(x) | is_infinite(y)
    return cast(where(infinite, math.inf, apply("sqrt", x * x + y * y)), input.dtype)


def is_negative(x: Value) -> Value:
    """Whether the sign bit is set. A compiled term tells -0.0 by its reciprocal."""
    if not x.dtype.is_floating_point:
        return x < 0
    return (x < 0) | (1 / x < 0)


@formula(torch.copysign, operands=2)
def copysign(input: Value, other: Value) -> Value:
    magnitude = apply("abs", input)
    return where(is_negative(other), -magnitude, magnitude)


@kernel(torch.signbit)
def signbit(input: Value) -> Value:
    return is_negative(input)


@formula(torch.heaviside)
def heaviside(input: Value, values: Value) -> Value:
    return where(apply("eq", input, 0), values, input > 0)


@operation("ldexp", layout="usual", any_rank=True)
def ldexp(input: Value, other: Value) -> Value:
    dtype = probe(torch.ldexp, input, other)
    return cast(input * exp2(cast(other, widened(dtype))), dtype)


@formula(torch.logaddexp)
def logaddexp(input: Value, other: Value) -> Value:
    gap = where(apply("eq", input, other), 0, apply("abs", input - other))  # equal infinities
    return apply("maximum", input, other) + apply("log1p", apply("exp", -gap))


@formula(torch.logaddexp2)
def logaddexp2(input: Value, other: Value) -> Value:
    return logaddexp(input * math.log(2), other * math.log(2)) / math.log(2)


def _times_log(function: str, input: Value, other: Value) -> Value:
    vanishes = apply("eq", input, 0) & apply("eq", other, other)
    return where(vanishes, 0, input * apply(function, other))


formula(torch.xlogy, "special_xlogy", operands=2)(partial(_times_log, "log"))
formula(special.xlog1py, operands=2)(partial(_times_log, "log1p"))


@formula(special.entr)
def entr(input: Value) -> Value:
    return where(input < 0, -math.inf, -_times_log("log", input, input))


def _without_formula(*arguments: Any, **options: Any) -> Value:
    tensors = [x for x in (*arguments, *options.values()) if isinstance(x, Value)]
    return shapes_only(reduce(Value.__add__, tensors))


for _real, *_others in (
    (torch.lgamma, "special_gammaln"),
    (torch.digamma, "special_digamma", "special_psi"),
    (torch.erfinv, "special_erfinv"),
    (torch.i0, "special_i0"),
    (torch.igamma, "special_gammainc"),
    (torch.igammac, "special_gammaincc"),
    (torch.nextafter,),
    (special.erfcx,),
    (special.i0e,),
    (special.i1,),
    (special.i1e,),
    (special.ndtri,),
    (special.log_ndtr,),
    (special.zeta,),
):
    formula(_real, *_others)(_without_formula)
