"""Strides, as PyTorch works them out on the CPU.

The exact strides can depend on which sizes are 0 or 1, and asking forks the run. So they are worked
out only when the code depends on them, and two flags answer the common questions for free.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple, NoReturn, TypeAlias

from weaves.importer.path import current
from weaves.importer.signals import Unsupported
from weaves.spec.arrays import ELLIPSIS
from weaves.spec.conditions import all_of, any_of, at_least, at_most, equal, unequal
from weaves.spec.sizes import ONE, ZERO, Size

Sizes: TypeAlias = tuple[Size, ...]
_MAX_NESTING = 24
_nesting: ContextVar[int] = ContextVar("nesting", default=0)


class _TooDeep(BaseException):
    pass


class Placement(NamedTuple):
    strides: Sizes
    offset: Size = ZERO


class Layout:
    """`dense`: certainly contiguous. `plain`: with a new tensor's strides on its unit axes too,
    unless it is empty.
    """

    def __init__(
        self, work_out: Callable[[], Placement], dense: bool = False, plain: bool = False
    ) -> None:
        self._work_out, self.dense, self.plain = work_out, dense or plain, plain
        self._found: Placement | None = None

    @property
    def placement(self) -> Placement:
        """A layout asks those before it, as far back as the model is deep. So as not to exhaust
        the stack, one that is reached too far down is worked out first, and the others ask again.
        """
        if self._found is None and _nesting.get() > _MAX_NESTING:
            raise _TooDeep(self)
        waiting = [self]
        while self._found is None:
            token = _nesting.set(_nesting.get() + 1)
            try:
                waiting[-1]._found = waiting[-1]._work_out()
                waiting.pop()
            except _TooDeep as far:
                if _nesting.get() > 1:
                    raise
                waiting.append(far.args[0])
            finally:
                _nesting.reset(token)
        return self._found

    @property
    def strides(self) -> Sizes:
        return self.placement.strides


Laid: TypeAlias = tuple[Sizes, Layout]


def is_one(size: Size) -> bool:
    return current().decide(equal(size, 1))


def is_empty(sizes: Sizes) -> bool:
    return current().decide(any_of(*(at_most(size, 0) for size in sizes)))


def _gap(a: Size, b: Size) -> Size:
    """`a - b` without its positive factors, since products are slow to reason about."""
    gap = a - b
    for atom in next(iter(gap.terms), ()):
        if all(atom in monomial for monomial in gap.terms):
            if current().knows(at_least(Size.of(atom), 1)):
                gap //= Size.of(atom)
    return gap


def _same(a: Size, b: Size) -> bool:
    return a == b or current().decide(equal(_gap(a, b), 0))


def _greater(a: Size, b: Size) -> bool:
    return current().decide(at_least(_gap(a, b), 1))


def unknown_layout(operation: str) -> Layout:
    def refuse() -> NoReturn:
        raise Unsupported(f"this depends on the strides that `{operation}` gives its result")

    return Layout(refuse)


def strides_in_order(
    sizes: Sizes, fastest_first: Sequence[int], at_least_one: bool = True
) -> Sizes:
    strides, stride = [ZERO] * len(sizes), ONE
    for i in fastest_first:
        strides[i] = stride
        last = i == fastest_first[-1]
        stride *= ONE if last or (at_least_one and is_empty((sizes[i],))) else sizes[i]
    return tuple(strides)


def contiguous(sizes: Sizes) -> Layout:
    return Layout(lambda: Placement(strides_in_order(sizes, range(len(sizes))[::-1])), plain=True)


def channels_last_order(rank: int) -> list[int]:
    return [1, *range(rank - 1, 1, -1), 0]


def channels_last(sizes: Sizes) -> Layout:
    return Layout(
        lambda: Placement(strides_in_order(sizes, channels_last_order(len(sizes)), False))
    )


def _packed(sizes: Sizes, strides: Sizes, fastest_first: Sequence[int]) -> bool:
    expected = ONE
    for i in fastest_first:
        if not current().decide(any_of(equal(sizes[i], 1), equal(_gap(strides[i], expected), 0))):
            return False
        expected *= sizes[i]
    return True


def is_contiguous(sizes: Sizes, layout: Layout) -> bool:
    return (
        layout.dense or is_empty(sizes) or _packed(sizes, layout.strides, range(len(sizes))[::-1])
    )


def is_channels_last(sizes: Sizes, layout: Layout) -> bool:
    return len(sizes) in (4, 5) and _packed(sizes, layout.strides, channels_last_order(len(sizes)))


def fills_its_memory(sizes: Sizes, layout: Layout) -> bool:
    """PyTorch's "non-overlapping and dense": contiguous in some order of the axes."""
    return is_contiguous(sizes, layout) or _packed_order(sizes, layout.strides) is not None


def _packed_order(sizes: Sizes, strides: Sizes) -> list[int] | None:
    """An order of the axes, fastest first, in which they leave no gap and do not overlap."""
    order = [i for i, size in enumerate(sizes) if is_one(size)]
    expected = ONE
    while waiting := [i for i in range(len(sizes)) if i not in order]:
        waiting.sort(key=lambda i: strides[i] != expected)
        if (fitting := next((i for i in waiting if _same(strides[i], expected)), None)) is None:
            return None
        order.append(fitting)
        expected *= sizes[fitting]
    return order


def _memory_order(sizes: Sizes, operands: Sequence[Sizes]) -> list[int]:
    """The axes from fastest to slowest, by TensorIterator's insertion sort."""

    def should_swap(a: int, b: int) -> bool | None:
        for strides in operands:
            if _same(strides[a], ZERO) or _same(strides[b], ZERO):
                continue
            if not _same(strides[a], strides[b]):
                return _greater(strides[a], strides[b])
            if _greater(sizes[a], sizes[b]):
                return True
        return None

    order = list(range(len(sizes)))[::-1]
    for start in range(1, len(order)):
        moving = start
        for other in range(start - 1, -1, -1):
            if verdict := should_swap(order[other], order[moving]):
                order[other], order[moving], moving = order[moving], order[other], other
            elif verdict is not None:
                break
    return order


def preserved(sizes: Sizes, layout: Layout) -> Layout:
    """`torch.preserve_format`, as of `clone`, `to` and `zeros_like`."""

    def work_out() -> Placement:
        if fills_its_memory(sizes, layout):
            return Placement(layout.strides)
        return Placement(strides_in_order(sizes, _memory_order(sizes, [layout.strides])))

    return Layout(work_out, layout.dense, layout.plain)


def elementwise(sizes: Sizes, operands: Sequence[Laid]) -> Layout:
    """The layout of an elementwise result. A Python number counts as an operand with no axes."""
    arrays = [operand for operand in operands if operand[0]]
    plain = all(layout.plain for _, layout in arrays)

    def spread(own: Sizes, layout: Layout) -> Sizes:
        kept = (
            stride if size == whole or _same(size, whole) else ZERO
            for size, stride, whole in zip(own, layout.strides, sizes[len(sizes) - len(own) :])
        )
        return (*[ZERO] * (len(sizes) - len(own)), *kept)

    def work_out() -> Placement:
        if plain and not is_empty(sizes):
            return contiguous(sizes).placement
        if all(len(own) == len(sizes) and all(map(_same, own, sizes)) for own, _ in operands):
            if all(is_contiguous(*operand) for operand in operands):
                return contiguous(sizes).placement
            if len(sizes) == 4 and all(is_channels_last(*operand) for operand in operands):
                return channels_last(sizes).placement
            first = operands[0][1].strides
            if all(fills_its_memory(*x) and all(map(_same, x[1].strides, first)) for x in operands):
                return Placement(first)
        order = _memory_order(sizes, [spread(*operand) for operand in arrays])
        return Placement(strides_in_order(sizes, order, order == sorted(order, reverse=True)))

    return Layout(work_out, plain or (arrays[0][0] == sizes and arrays[0][1].dense), plain)


def viewed(sizes: Sizes, strides: Sizes, shape: Sizes) -> Sizes | None:
    """The strides of `view(shape)`, or `None` where PyTorch refuses it."""
    if not sizes:
        return (ONE,) * len(shape)
    if is_empty(sizes):
        unchanged = len(shape) == len(sizes) and all(map(_same, sizes, shape))
        return strides if unchanged else contiguous(shape).strides
    result, target = [ZERO] * len(shape), len(shape) - 1
    base, have, made = strides[-1], ONE, ONE
    for i in reversed(range(len(sizes))):
        have *= sizes[i]
        joins = i and any_of(equal(sizes[i - 1], 1), equal(_gap(strides[i - 1], have * base), 0))
        if joins and current().decide(joins):
            continue
        while target >= 0 and (_greater(have, made) or is_one(shape[target])):
            result[target], made, target = made * base, made * shape[target], target - 1
        if not _same(made, have):
            return None
        base, have, made = strides[i - 1], ONE, ONE
    return tuple(result) if target < 0 else None


def split(sizes: Sizes, layout: Layout, shape: Sizes) -> Layout:
    """The layout of a view that only splits axes or adds units, which any strides allow."""

    def work_out() -> Placement:
        strides = viewed(sizes, layout.strides, shape)
        assert strides is not None
        return Placement(strides, layout.placement.offset)

    return Layout(work_out, layout.dense, layout.plain)


def expanded(sizes: Sizes, layout: Layout, shape: Sizes) -> Layout:
    extra = len(shape) - len(sizes)

    def work_out() -> Placement:
        found = [ZERO] * len(shape)
        for i in reversed(range(len(shape))):
            if i >= extra and _same(sizes[i - extra], shape[i]):
                found[i] = layout.strides[i - extra]
            elif i < extra and sizes and is_one(shape[i]):
                found[i] = shape[i + 1] * found[i + 1]
        return Placement(tuple(found), layout.placement.offset)

    only_units = shape == (*[ONE] * extra, *sizes)
    return Layout(work_out, only_units and layout.dense, sizes == shape and layout.plain)


def suggests_channels_last(sizes: Sizes, layout: Layout) -> bool:
    """PyTorch's `suggest_memory_format`: whether the strides are in the channels-last order."""
    if len(sizes) not in (4, 5) or layout.plain:
        return False
    strides, order = layout.strides, channels_last_order(len(sizes))
    reach = [strides[i] * sizes[i] for i in order]
    rising = (at_least(_gap(strides[i], before), 0) for i, before in zip(order[1:], reach))
    filled = (at_least(size, 1) for size in sizes)
    clear = unequal(_gap(strides[1], ZERO), 0), unequal(_gap(reach[-2], strides[1]), 0)
    return current().decide(all_of(*rising, *filled, *clear))


def suggested(sizes: Sizes, operands: Sequence[Laid]) -> Layout:
    """Channels last if all the operands suggest it, and otherwise contiguous."""
    if any(layout.plain for _, layout in operands):
        return contiguous(sizes)
    if any(size.var and size.var.name == ELLIPSIS for size in sizes):
        return unknown_layout(current().operation)  # it depends on the rank
    if any(len(own) not in (4, 5) for own, _ in operands):
        return contiguous(sizes)

    def work_out() -> Placement:
        last = all(suggests_channels_last(*operand) for operand in operands)
        return (channels_last if last else contiguous)(sizes).placement

    return Layout(work_out)


def storage_order(sizes: Sizes, layout: Layout) -> list[int]:
    """The axes from slowest to fastest, of a tensor that has its memory to itself."""
    if is_contiguous(sizes, layout):
        return list(range(len(sizes)))
    if (order := _packed_order(sizes, layout.strides)) is None:
        raise Unsupported("this reads memory that lies between a tensor's elements")
    return order[::-1]
