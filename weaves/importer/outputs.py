"""What the code returns, held against the output that was declared [W-OUTPUT]."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from weaves.importer.pairing import firmed, suspect_identity
from weaves.importer.path import current
from weaves.importer.pointwise import declared
from weaves.importer.signals import Unsupported
from weaves.importer.values import Value
from weaves.spec.arrays import Axis
from weaves.spec.conditions import FALSE, equal
from weaves.spec.shorthand.patterns import ArrayText
from weaves.spec.sizes import Size, Var
from weaves.spec.substitution import Substitution


def hold_to(values: Sequence[Value], written: Sequence[ArrayText]) -> None:
    """A name that no input has stands for whichever axis it first meets."""
    path = current()
    if len(values) != len(written):
        path.origin = values[-1].origin if values else path.origin
        message = f"{len(values)} tensors are returned, but the output has {len(written)}"
        return path.suspect(FALSE, message, "W-OUTPUT")
    known = set(path.shared.decider.assumptions.names.free)
    found: dict[Var, Size] = {}
    for value, text in zip(values, written):
        path.origin = value.origin
        message = f"the result is {value}, but the output is declared `{text.array.render()}`"
        groups = [[dim.is_ellipsis for dim in shape] for shape in (value.dims, text.axes)]
        if any(groups[1]) and not any(groups[0]):
            text = _without_group(text, value)
        elif (
            any(groups[0])
            and [g.index(True) for g in groups if any(g)] != [groups[0].index(True)] * 2
        ):
            raise Unsupported("the shape of the result depends on how many axes `...` stands for")
        if value.rank != len(text.axes):
            path.suspect(FALSE, message, "W-OUTPUT")
            continue
        for dim, axis in sorted(
            zip(firmed(value.dims, text.axes), text.axes), key=lambda pair: not pair[1].size.var
        ):
            _hold_axis(dim, axis, known, found, message)
        if text.datatype and text.datatype.kind != value.datatype.kind:
            path.suspect(FALSE, f"{message}, and it is {value.dtype}", "W-OUTPUT")
        elif text.datatype and text.datatype.kind == "int":
            bounds = Substitution(found)(text.datatype)
            if all(bound.variables <= known for bound in (bounds.low, bounds.high) if bound):
                declared(value.wire, bounds)


def _without_group(text: ArrayText, value: Value) -> ArrayText:
    """A declared `...` that the result does not have stands for any of the result's axes."""
    at = next(i for i, axis in enumerate(text.axes) if axis.is_ellipsis)
    middle = value.dims[at : at + max(0, value.rank - len(text.axes) + 1)]
    return replace(
        text, weave=replace(text.weave, axes=text.axes[:at] + middle + text.axes[at + 1 :])
    )


def _hold_axis(
    dim: Axis, axis: Axis, known: set[Var], found: dict[Var, Size], message: str
) -> None:
    for var in sorted(axis.size.variables - known - found.keys(), reverse=True):
        linear = axis.size.substitute(found).linear_in(var)
        alone = linear and (linear[0].variables | linear[1].variables) <= known
        found[var] = (dim.size - linear[1]) // linear[0] if linear and alone else Size.of(1)
    axis = Substitution(found, dict.fromkeys(found))(axis)
    current().suspect(equal(dim.size, axis.size), message, "W-OUTPUT")
    suspect_identity(dim, axis, verb="of the result is declared as")
