"""Random inputs and weights."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import torch

from weaves.semantics.sizing import Sizing
from weaves.spec.arrays import Array, Datatype
from weaves.spec.hidden import Parameter
from weaves.spec.sizes import Var

Style = Literal["normal", "positive", "halves"]
"""Positive inputs keep logarithms and sampling defined. Halves give exact ties and zeros."""

_UNBOUNDED_SPAN = 8


def dtype_for(datatype: Datatype, real: torch.dtype) -> torch.dtype:
    if datatype.kind == "real":
        return getattr(torch, datatype.machine) if datatype.machine else real
    return torch.bool if datatype.kind == "bool" else torch.int64


def is_inhabited(array: Array, sizing: Sizing) -> bool:
    """Whether `array` has any value: `int<0>` has none, but an empty array of it is one."""
    low, high = sizing.bounds(array.datatype)
    return low <= high or 0 in _extents(array, sizing)


@dataclass(frozen=True)
class Source:
    """Draws on the CPU, so that a seed gives the same arrays for every device."""

    generator: torch.Generator
    device: torch.device
    real: torch.dtype

    def array(self, array: Array, sizing: Sizing, style: Style, scale: float = 1.0) -> torch.Tensor:
        shape, datatype = _extents(array, sizing), array.datatype
        if datatype.kind != "real":
            low, high = _integer_range(datatype, sizing)
            values = torch.randint(low, max(low, high) + 1, shape, generator=self.generator)
        elif style == "halves":
            values = torch.randint(-4, 5, shape, generator=self.generator) / 2
        else:
            wide = (
                torch.float64 if dtype_for(datatype, self.real) == torch.float64 else torch.float32
            )
            draw = torch.randn if style == "normal" else torch.rand
            values = draw(shape, generator=self.generator, dtype=wide)
            values = (values if style == "normal" else values + 0.25) * scale
        return values.to(self.device, dtype_for(datatype, self.real))

    def weights(
        self, parameters: Mapping[Var, Parameter], sizing: Sizing
    ) -> dict[str, torch.Tensor]:
        """Never zeros and ones, which would hide a missing bias or scale."""
        drawn = {}
        for parameter in parameters.values():
            weight = parameter.weight
            style: Style = "positive" if weight.initial == "ones" else "normal"
            scale = max(1, weight.fan_in.evaluate(sizing.values)) ** -0.5
            for _, name in parameter.instances(sizing.values):
                drawn[name] = self.array(weight.array, sizing, style, scale)
        return drawn


def _extents(array: Array, sizing: Sizing) -> tuple[int, ...]:
    """A weight in a branch that is not taken may have a negative size, and is then empty."""
    return tuple(max(0, axis.size.evaluate(sizing.values)) for axis in array.shape)


def _integer_range(datatype: Datatype, sizing: Sizing) -> tuple[int, int]:
    if datatype.kind == "bool":
        return 0, 1
    low, high = sizing.bounds(datatype)
    if low == -math.inf:
        low = min(high, _UNBOUNDED_SPAN // 2) - _UNBOUNDED_SPAN
    if high == math.inf:
        high = max(low, -_UNBOUNDED_SPAN // 2) + _UNBOUNDED_SPAN
    return int(max(low, -(2**62))), int(min(high, 2**62))
