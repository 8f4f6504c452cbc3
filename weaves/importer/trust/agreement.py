"""Whether a real run and the term give the same results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from weaves.importer.trust.budget import is_met
from weaves.importer.trust.running import Run, Runner
from weaves.importer.trust.watching import Shaker
from weaves.runtime.module import WeaveModule
from weaves.runtime.weights import kind_of
from weaves.spec.errors import BadInput
from weaves.spec.hidden import parameters
from weaves.spec.sizes import Var
from weaves.spec.variants import output_variants

_RELATIVE, _ABSOLUTE = 1e-3, 1e-4
_SHAKES, _SHAKE_MARGIN = 6, 10


class Differs(Exception):
    """The term is not what the code does."""


class NotComparable(Exception):
    """Values say nothing here, for the reason given."""


class Comparison:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._found = runner, runner.found
        self._types = output_variants(self._found.node)
        self._module: WeaveModule | None = None

    def shapes(self, run: Run) -> None:
        if len(run.outputs) != len(self._types):
            raise Differs(f"it returns {len(run.outputs)} tensors, and the term {len(self._types)}")
        for i, (real, variants) in enumerate(zip(run.outputs, self._types)):
            array = next(x for when, x in variants if is_met(when, run.point.sizes))
            _same_type(i, real, run.point.shape(array), array.datatype.kind)

    def values(self, run: Run) -> None:
        if self._found.inexact:
            raise NotComparable(self._found.inexact[0])
        if run.random:
            raise NotComparable("the code draws random numbers")
        results = self._term(run, seed=0)
        for i, (real, ours) in enumerate(zip(run.outputs, results)):
            _same_type(i, real, tuple(ours.shape), kind_of(ours))
        gaps = [_gap(real, ours) for real, ours in zip(run.outputs, results)]
        if not any(gaps):
            return
        if any(map(_gap, results, self._term(run, seed=1))):  # as a constructor's buffer may be
            raise NotComparable("the term draws random numbers")
        for i, (gap, spread) in enumerate(zip(gaps, self._spreads(run))):
            if gap > _SHAKE_MARGIN * spread:
                raise Differs(f"its result {i} differs from the term's by up to {gap:.3g}")
        raise NotComparable("they are too sensitive to rounding, or never written")

    def _compiled(self, run: Run) -> WeaveModule:
        """The same module serves all sizes, unless the weights are made anew for each."""
        if self._module is None or run.weights:
            found, sizes = self._found, run.point.sizes
            held = {**found.weights, **run.weights}
            weights: dict[str, Any] = {}
            fixed: dict[Var, int] = {}
            for parameter in parameters(found.node).values():
                if parameter.name not in held:
                    raise NotComparable(f"the module has no weight `{parameter.name}`")
                weights[parameter.name] = self._runner.stand_ins.real(held[parameter.name])
                for axis in parameter.stacked.shape:
                    fixed |= {var: sizes[var] for var in axis.size.variables}
            try:
                self._module = WeaveModule(found.node, found.assumptions, fixed, weights)
            except BadInput as error:
                raise NotComparable(f"the term does not compile: {error}") from None
        return self._module

    def _term(self, run: Run, seed: int) -> Sequence[Tensor]:
        given = self._runner.arguments(run.point, run.draw)
        inputs = [given[name] for name in self._runner.program.inputs]
        generator = torch.Generator().manual_seed(seed)
        try:
            with torch.no_grad():
                sizes = self._runner.names.show(run.point.sizes)
                results = self._compiled(run)(*inputs, generator=generator, **sizes)
        except NotComparable:
            raise
        except Exception as error:
            raise Differs(f"it runs, but the term raises {error!r}") from error
        return (results,) if isinstance(results, Tensor) else results

    def _spreads(self, run: Run) -> list[float]:
        """How far each of PyTorch's own results moves when its rounding errors change."""
        spreads = [0.0] * len(run.outputs)
        for seed in range(_SHAKES):
            shaker = Shaker(self._runner.stand_ins, seed)
            shaken = self._runner.run(run.point, run.draw, shaker)
            if shaker.tied:
                raise NotComparable("they depend on an order that PyTorch leaves open")
            if [x.shape for x in shaken.outputs] != [x.shape for x in run.outputs]:
                raise NotComparable("the way through the code depends on rounding")
            for i, (real, other) in enumerate(zip(run.outputs, shaken.outputs)):
                moved = (real.double() - other.double()).abs().nan_to_num(torch.inf, torch.inf)
                spreads[i] = max(spreads[i], _largest(moved[real.isfinite()]))
        return spreads


def _same_type(i: int, real: Tensor, shape: tuple[int, ...], kind: str) -> None:
    if (tuple(real.shape), kind_of(real)) != (shape, kind):
        theirs = f"{kind_of(real)} {list(real.shape)}"
        raise Differs(f"its result {i} is {theirs}, and the term's {kind} {list(shape)}")


def _largest(tensor: Tensor) -> float:
    return float(tensor.max()) if tensor.numel() else 0.0


def _gap(real: Tensor, ours: Tensor) -> float:
    """The largest difference beyond the tolerance, or 0. Undefined elements are passed over."""
    if not real.is_floating_point():
        return _largest((real.long() - ours.long()).double().abs())
    rounding = 16 * max(torch.finfo(x.dtype).eps for x in (real, ours))
    defined = real.isfinite() & ~ours.isnan()
    real, ours = real[defined].double(), ours[defined].double()
    # Masks put huge numbers among ordinary ones, so the largest element is no measure of scale.
    scale = float(real.abs().median()) if len(real) else 0.0
    allowed = max(_RELATIVE, rounding) * real.abs() + max(_ABSOLUTE, rounding) * (1 + scale)
    gaps = (real - ours).abs()
    return _largest(gaps[gaps > allowed])
