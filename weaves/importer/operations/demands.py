"""What the layers' kernels have in common: their demands on arguments, and their memory formats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from weaves.importer import layouts
from weaves.importer.extents import extent
from weaves.importer.layouts import Layout, Placement
from weaves.importer.pairing import matched
from weaves.importer.path import current
from weaves.importer.signals import Unsupported
from weaves.importer.values import Value
from weaves.spec.arrays import Axis
from weaves.spec.conditions import Condition, all_of, at_least
from weaves.spec.sizes import Size


def need_rank(x: Value, name: str, *ranks: int) -> None:
    if x.rank not in ranks:
        current().fail(f"{name} must have {' or '.join(map(str, ranks))} dimensions, not {x.rank}")


def need_one_dtype(*values: Value | None) -> None:
    dtypes = dict.fromkeys(str(x.dtype) for x in values if x)
    if len(dtypes) > 1:
        _follow_only_filled(*filter(None, values))
        current().fail(f"the tensors must have one dtype, not {' and '.join(dtypes)}")


def need_real(x: Value) -> None:
    if not x.dtype.is_floating_point:
        not_implemented(x)


def not_implemented(*values: Value) -> NoReturn:
    _follow_only_filled(*values)
    current().fail(f"it is not implemented for {values[0].dtype}")


def _follow_only_filled(*values: Value) -> None:
    """Some kernels return before they look at the dtypes of empty tensors."""
    follow_only(positive(*(size for x in values for size in x.sizes)), "on these dtypes if empty")


def need_shape(x: Value, dims: Sequence[Axis], name: str) -> None:
    if x.rank != len(dims):
        current().fail(
            f"{name} must have the shape [{', '.join(d.render() for d in dims)}], not {x}"
        )
    for wanted, own in zip(dims, x.dims):
        matched(wanted, own, f"the shape of {name}")


def positive(*sizes: Size) -> Condition:
    return all_of(*(at_least(size, 1) for size in sizes))


def follow_only(condition: Condition, otherwise: str) -> None:
    """Give up at the sizes where `condition` fails, which `otherwise` describes."""
    if not current().decide(condition):
        raise Unsupported(f"`{current().operation}` is not followed {otherwise}")


def refuse(when: str) -> NoReturn:
    raise Unsupported(f"`{current().operation}` is not followed {when}")


def plain(number: Any) -> float:
    """A setting that must not depend on sizes or tensors."""
    if type(number) not in (int, float, bool):
        refuse(f"with the setting `{number}`")
    return float(number)


def per_axis(given: Any, count: int, name: str, repeats: bool = True) -> tuple[Size, ...]:
    """An argument such as `stride`, which is one integer or one for each of `count` axes."""
    entries = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(entries) != count and not (repeats and len(entries) == 1):
        current().fail(f"`{name}` has {len(entries)} entries for {count} axes")
    return tuple(map(extent, entries * (count // len(entries))))


def laid(x: Value, layout: Layout) -> Value:
    """`x` as a new tensor with `layout`."""
    fresh = x.with_dims(x.dims)
    fresh.layout = layout
    return fresh


def image_format(x: Value, *sources: Value, known: Callable[[], bool] = lambda: True) -> Value:
    """`x` as a new tensor: channels last if one of `sources` looks so, and otherwise contiguous.

    `known` says whether the kernel is one that keeps channels last.
    """
    sizes, unknown = x.sizes, layouts.unknown_layout(current().operation)
    images = [(y.sizes, y.layout) for y in sources if y.rank in (4, 5) and not y.layout.plain]

    def work_out() -> Placement:
        if not any(layouts.suggests_channels_last(*image) for image in images):
            return layouts.contiguous(sizes).placement
        return (layouts.channels_last(sizes) if known() else unknown).placement

    return laid(x, Layout(work_out) if images else layouts.contiguous(sizes))
