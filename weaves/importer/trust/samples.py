"""Seeded inputs for a real run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch

from weaves.importer.program import Program, dtype_for
from weaves.importer.trust.budget import MAX_WORK
from weaves.spec.arrays import Array, Datatype
from weaves.spec.sizes import Size, Var

_INT64 = torch.iinfo(torch.int64)


@dataclass(frozen=True)
class Draw:
    """How values are drawn: reals are normal, or with `between` uniform.

    Integers are anywhere within their bounds, both ends included, or all at one end; so are
    booleans. An absent bound is taken to be `reach` away.
    """

    seed: int
    between: tuple[float, float] | None = None
    integers: Literal["anywhere", "highest", "lowest"] = "anywhere"
    reach: int = 1


UNIT_INTERVAL = (0.05, 0.95)
DRAWS = (
    Draw(0),
    Draw(1, UNIT_INTERVAL, "highest"),
    Draw(2, (-1.0, -0.1), "lowest"),
    Draw(3, (100.0, 10_000.0), "anywhere"),
    Draw(4, (-10_000.0, -100.0), "highest"),
    Draw(5, (0.0, 0.0), "lowest"),
    Draw(6, UNIT_INTERVAL, "lowest"),
    *(Draw(seed) for seed in range(7, 12)),
)
"""The first three are enough for code that does not branch on values."""


@dataclass(frozen=True)
class Point:
    """Values for all sizes. `leading` gives the axes that `...` stands for, if not just one."""

    values: tuple[tuple[Var, int], ...]
    leading: tuple[int, ...] | None = None

    @staticmethod
    def of(sizes: Mapping[Var, int], leading: tuple[int, ...] | None = None) -> Point:
        return Point(tuple(sorted(sizes.items())), leading)

    @property
    def sizes(self) -> dict[Var, int]:
        return dict(self.values)

    def shape(self, array: Array) -> tuple[int, ...]:
        sizes, shape = self.sizes, list[int]()
        for axis in array.shape:
            spread = self.leading if axis.is_ellipsis else None
            shape += (axis.size.evaluate(sizes),) if spread is None else spread
        return tuple(shape)


class NoSuchInput(Exception):
    """No tensor has the declared type at these sizes."""


def arguments(
    program: Program, point: Point, draw: Draw, working: torch.dtype, hollow: bool = False
) -> dict[str, Any]:
    """What to call the program with. If `hollow`, reals and huge tensors are on the meta device."""
    generator, sizes = torch.Generator().manual_seed(draw.seed), point.sizes
    made = dict(program.arguments)
    for name, given in program.arguments.items():
        if isinstance(given, Size):
            made[name] = given.evaluate(sizes)
        elif isinstance(given, Array):
            shape, dtype = point.shape(given), dtype_for(given, working)
            if min(shape, default=0) < 0:
                raise NoSuchInput(f"`{name}` would have the shape {list(shape)}")
            if math.prod(max(1, size) for size in shape) > _INT64.max // 8:
                raise MemoryError(f"PyTorch has no tensor of the shape {list(shape)}")
            if hollow and (dtype.is_floating_point or math.prod(shape) > MAX_WORK):
                made[name] = torch.empty(shape, dtype=dtype, device="meta")
            elif dtype.is_floating_point:
                made[name] = _reals(shape, draw, generator).to(dtype)
            else:
                low, high = _ends(given.datatype, sizes, draw.reach)
                if low > high and all(shape):
                    raise NoSuchInput(f"no integer lies within the bounds of `{name}`")
                made[name] = _integers(shape, low, max(low, high), draw, generator).to(dtype)
    return made


def _reals(shape: tuple[int, ...], draw: Draw, generator: torch.Generator) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=torch.float32, device="cpu")
    if draw.between:
        return tensor.uniform_(*draw.between, generator=generator)
    return tensor.normal_(generator=generator)


def _ends(datatype: Datatype, sizes: Mapping[Var, int], reach: int) -> tuple[int, int]:
    if datatype.kind == "bool":
        return 0, 1
    low, high = (x.evaluate(sizes) if x else None for x in (datatype.low, datatype.high))
    if low is None:
        low = min(1, 1 if high is None else high) - reach
    return max(low, _INT64.min), min(max(low, 0) + reach if high is None else high, _INT64.max - 1)


def _integers(
    shape: tuple[int, ...], low: int, high: int, draw: Draw, generator: torch.Generator
) -> torch.Tensor:
    if draw.integers != "anywhere":
        return torch.full(shape, high if draw.integers == "highest" else low, device="cpu")
    tensor = torch.randint(low, high + 1, shape, generator=generator, device="cpu")
    places = torch.randperm(min(tensor.numel(), 1024), generator=generator, device="cpu")
    for place, end in zip(places[:2].tolist(), (high, low)):
        tensor.view(-1)[place] = end
    return tensor


def seeded_like(tensor: torch.Tensor, seed: int) -> torch.Tensor:
    """A real tensor in place of one on the meta device.

    Matrices keep activations near 1, vectors are positive like variances, and integers are 0.
    """
    real = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
    cells = real.as_strided((span(tensor),), (1,))
    generator = torch.Generator().manual_seed(seed)
    if not tensor.is_floating_point():
        cells.zero_()
    elif tensor.dim() < 2:
        cells.uniform_(0.25, 0.75, generator=generator)
    else:
        cells.normal_(0, max(1, math.prod(tensor.shape[1:])) ** -0.5, generator=generator)
    return real


def span(tensor: torch.Tensor) -> int:
    """How many cells of memory lie from the first element of `tensor` to its last."""
    reaches = ((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return 1 + sum(reaches) if tensor.numel() else 0
