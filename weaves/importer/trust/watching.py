"""Watching a real run: the lines that it reaches and its work, on copies of the user's data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from weaves.importer import frames
from weaves.importer.proxies import Proxy
from weaves.importer.trust import budget
from weaves.importer.trust.samples import seeded_like, span
from weaves.spec.origins import Origin

QUESTIONS = frozenset(
    "__get__ __len__ __hash__ size dim ndimension numel stride is_contiguous".split()
)
_UNINITIALISED = frozenset("empty empty_like empty_strided new_empty new_empty_strided".split())


class Stopped(BaseException):
    """The run cannot go on, through no fault of the code. Its `except` must not catch this."""


class TooLarge(Stopped):
    """The run would take more memory or work than any check may."""


class MoreParameters(Stopped):
    """The code holds more than the budget, in tensors that its term did not show."""


def mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `change` applied to everything in its lists, tuples and dicts."""
    kind = type(tree)
    if kind in (list, tuple):
        return kind([mapped(change, item) for item in tree])
    if kind is dict:
        return {key: mapped(change, item) for key, item in tree.items()}
    return change(tree)


def tensors_in(tree: Any) -> Iterator[Tensor]:
    if isinstance(tree, Tensor):
        yield tree
    elif isinstance(tree, list | tuple | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from tensors_in(item)


class StandIns:
    """Seeded values for tensors on the meta device, the same in all runs and in the term."""

    def __init__(self) -> None:
        self._made: dict[Hashable, tuple[Tensor, Tensor]] = {}

    def __bool__(self) -> bool:
        return bool(self._made)

    def real(self, tensor: Tensor) -> Tensor:
        if not tensor.is_meta:
            return tensor.detach().cpu()
        memory = tensor.untyped_storage()._cdata  # shared with the alias that the term holds
        key = memory, tensor.storage_offset(), tensor.shape, tensor.stride()
        if key not in self._made:
            self._made[key] = tensor, seeded_like(tensor, len(self._made))
        return self._made[key][1]


class Watcher(TorchFunctionMode):
    """Makes each torch call, with a copy in place of any tensor that is older than the run.

    `reached` has the shape last computed on each line, and `passed` the operations that ran there.
    `failed` is the operation that raised, `alone` if on real tensors in a run on meta ones. `doubt`
    says why a raise may be no fault of the code.
    """

    per_call = budget.PER_CALL

    def __init__(self, stand_ins: StandIns) -> None:
        super().__init__()
        self.entry: FrameType | None = None
        self.reached: dict[Origin | None, tuple[int, ...]] = {}
        self.last: Origin | None = None
        self.work = budget.PER_RUN
        self.doubt = ""
        self.alone = False
        self.passed: set[tuple[Origin | None, str]] = set()
        self.failed = ""
        self._parameters = 0
        self._stand_ins = stand_ins
        self._own: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
        self._copies: dict[int, tuple[Any, Any]] = {}

    def adopt(self, tree: Any) -> None:
        for tensor in tensors_in(tree):
            self._own[id(tensor)] = tensor

    def private(self, item: Any) -> Any:
        """What stands for `item` in this run."""
        if not isinstance(item, Tensor | torch.Generator) or id(item) in self._own:
            return item
        if id(item) not in self._copies:
            if isinstance(item, Proxy):
                raise Stopped("the code has kept a tensor from when it was followed")
            if isinstance(item, Tensor) and _is_transformed(item):
                return item
            try:
                copy = self._copied(item) if isinstance(item, Tensor) else item.clone_state()
            except Exception as error:  # a lazy module's parameters, for one
                raise Stopped("it holds a tensor that cannot be copied") from error
            self._copies[id(item)] = item, copy
            self.adopt(copy)
        return self._copies[id(item)][1]

    def _copied(self, tensor: Tensor) -> Tensor:
        self._parameters += tensor.numel() * isinstance(tensor, nn.Parameter)
        if self._parameters > budget.MAX_PARAMETERS:
            raise MoreParameters
        self._spend(tensor.numel())
        if tensor.is_meta and not tensor.is_floating_point():
            self.doubt = "integer buffers on the meta device were taken to be 0"
        real = self._stand_ins.real(tensor)
        if real.layout != torch.strided or real.is_nested or real.is_quantized:
            return real.clone()
        cells = real.as_strided((span(real),), (1,)).clone()
        copy = cells.as_strided(real.shape, real.stride()).detach()
        return copy.requires_grad_(tensor.requires_grad)

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > budget.MAX_RUN:
            raise TooLarge("it does more work than the budget allows")

    def __torch_function__(
        self, function: Any, _: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        args, options = mapped(self.private, (tuple(args), dict(kwargs or {})))
        if name in QUESTIONS:
            result = self._answer(function, args, options)
            if not isinstance(result, Tensor):
                return result
        else:
            self._spend(self.per_call)
            self.failed = name
            result = self._perform(function, name, args, options)
            self.failed, self.alone = "", False
        self.adopt(result)
        made = list(tensors_in(args[0] if name == "__setitem__" else result))
        self._spend(sum(x.numel() for x in made if not (x.is_meta or x._is_view())))
        if made and not made[0].is_nested:
            self.last = frames.users_line(self.entry)
            self.reached[self.last] = tuple(made[0].shape)
            self.passed.add((self.last, name))
        return result

    def _answer(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)

    def _perform(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        result = function(*args, **kwargs)
        return self._filled(result) if name in _UNINITIALISED else result

    def _filled(self, tensor: Tensor) -> Tensor:
        """Memory that was never written must not make a verdict differ from run to run."""
        return tensor.detach().zero_().requires_grad_(tensor.requires_grad)


def _is_transformed(tensor: Tensor) -> bool:
    """Autograd and `vmap` make tensors out of the mode's sight, which no copy can stand for."""
    return tensor.grad_fn is not None or torch.func.debug_unwrap(tensor) is not tensor


class Meter(TorchFunctionMode):
    """Stops a constructor that takes far more memory than the budget, before it is written."""

    def __init__(self) -> None:
        super().__init__()
        self._taken = 0

    def __torch_function__(
        self, function: Any, _: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and not list(tensors_in((args, kwargs))):
            self._taken += result.numel()
        if self._taken > 2 * budget.MAX_PARAMETERS:
            raise MoreParameters
        return result


class Shaker(Watcher):
    """Finds out which results PyTorch does not pin down.

    It rounds each real result a little differently, and fills unwritten memory with other values.
    `tied` says that an order among equal elements, or among writes to one place, was relied on.
    """

    _ORDERING = frozenset("sort argsort topk kthvalue median nanmedian mode".split())
    _WRITING = frozenset("scatter index_put index_copy put __setitem__".split())
    _ROUNDING_ERRORS = 8

    def __init__(self, stand_ins: StandIns, seed: int) -> None:
        super().__init__(stand_ins)
        self._generator = torch.Generator().manual_seed(seed)
        self.tied = False

    def _filled(self, tensor: Tensor) -> Tensor:
        return super()._filled(tensor).fill_(1)

    def _perform(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        given = list(tensors_in((args, kwargs)))
        if name in self._ORDERING:
            self.tied |= _repeats(given[0])
        elif name in self._WRITING or name[:-1] in self._WRITING:
            self.tied |= any(_repeats(x) for x in given[1:] if x.dtype == torch.int64)
        result = super()._perform(function, name, args, kwargs)
        for x in tensors_in(result):
            if x.is_floating_point() and x.layout == torch.strided and not x._is_view():
                noise = torch.randn(x.shape, generator=self._generator, device="cpu")
                error = noise * self._ROUNDING_ERRORS * torch.finfo(x.dtype).eps
                x.data.add_((error * (x.data.abs() + 1)).nan_to_num(0, 0, 0))
        return result


def _repeats(tensor: Tensor) -> bool:
    """Whether two elements are equal, or so near that the shaking may have parted them."""
    ordered = tensor.detach().flatten().double().sort().values
    return bool(torch.isclose(ordered[1:], ordered[:-1], rtol=1e-5, atol=1e-5).any())
