"""Running code that is too large to run: on meta tensors, which have shapes but no values.

Meta tensors check no index and answer no question about values. So whatever is small and depends on
no weight and no real input, such as positions, masks and token ids, is still computed. A lookup by
such an index, and any operation that fails, is made again by itself on real tensors.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn

from weaves.importer.trust import budget
from weaves.importer.trust.samples import span
from weaves.importer.trust.watching import StandIns, TooLarge, Watcher, mapped, tensors_in

MAX_COMPUTED = 2**20
"""The most elements of a tensor whose values are computed."""
_MAX_RESERVED = 2**30
"""The most elements of an operand that is given real memory, which is reserved but not written."""
_FACTORIES = frozenset(
    """arange empty empty_strided eye full linspace logspace ones rand randint randn randperm
    scalar_tensor tensor as_tensor tril_indices triu_indices zeros""".split()
)
_LOOKUPS = frozenset("embedding gather __getitem__".split())
"""These read a table where it lies, so that one cell can stand for all of it."""
_INDICES = (torch.int64, torch.int32)
_AS_ON_CPU = {"device": torch.device("cpu"), "is_meta": False, "is_cpu": True}
_PLAIN = int | float | str | torch.dtype | torch.device | torch.Size | torch.memory_format | None


class HollowWatcher(Watcher):
    per_call = budget.PER_META_CALL

    def __init__(self, stand_ins: StandIns) -> None:
        super().__init__(stand_ins)
        self._results: dict[Hashable, Tensor] = {}

    def _copied(self, tensor: Tensor) -> Tensor:
        if tensor.is_meta or isinstance(tensor, nn.Parameter) or tensor.numel() > MAX_COMPUTED:
            return _meta_like(tensor)
        return super()._copied(tensor)

    def _answer(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        asked = getattr(getattr(function, "__self__", None), "__name__", "")
        return _AS_ON_CPU[asked] if asked in _AS_ON_CPU else function(*args, **kwargs)

    def _perform(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        given = list(tensors_in((args, kwargs)))
        if name == "cpu":
            return args[0]
        if not given and name not in _FACTORIES:
            return function(*args, **kwargs)
        hollow = any(x.is_meta for x in given)
        try:
            result = self._on_meta(function, args, kwargs if given else kwargs | {"device": "meta"})
        except Exception as error:
            if not hollow:
                return super()._perform(function, name, args, kwargs)
            if any(span(x) > _MAX_RESERVED for x in given):
                if isinstance(error, NotImplementedError) or "meta" in str(error).lower():
                    raise TooLarge(f"the operands of `{name}` are too large to be made") from None
                self.doubt = "the operands are too large to try it on real tensors"
                raise
            result = self._alone(function, name, args, kwargs)
            self.doubt = f"`{name}` was given made-up values"
            return mapped(lambda x: _meta_like(x) if _is_real_valued(x) else x, result)
        small = all(x.numel() <= MAX_COMPUTED for x in tensors_in(result))
        if small and not hollow:
            return super()._perform(function, name, args, kwargs)
        if any(x.dtype in _INDICES and not x.is_meta for x in given):
            if all(x.numel() <= budget.MAX_WORK for x in tensors_in(result)):
                self._try_indices(function, name, args, kwargs)
        if given and not given[0].is_meta and (name == "__setitem__" or _is_in_place(name)):
            self.doubt = f"what `{name}` wrote was not computed"
            return None if result is None else given[0]
        return result

    def _try_indices(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> None:
        if name in _LOOKUPS:
            args, kwargs = mapped(_one_cell, (args, kwargs))
        most = _MAX_RESERVED if name in ("index_select", "embedding_bag") else budget.MAX_WORK
        if all(span(x) <= most for x in tensors_in((args, kwargs))):
            self._alone(function, name, args, kwargs)

    def _on_meta(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Most meta kernels are slow Python, and layers repeat, so new results are remembered."""
        args, kwargs = mapped(_on_meta_device, (args, kwargs))
        key = function, _sketch(args), _sketch(tuple(kwargs.items()))
        if key in self._results:
            return _meta_like(self._results[key])
        result = function(*args, **kwargs)
        if isinstance(result, Tensor) and result.is_meta and not result._is_view():
            if not any(result is x for x in tensors_in((args, kwargs))):
                self._results[key] = _meta_like(result)
        return result

    def _alone(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """The operation on real tensors, with the same shapes and strides."""
        try:
            result = function(*mapped(_on_cpu, args), **mapped(_on_cpu, kwargs))
        except Exception as error:
            self.alone = True
            if isinstance(error, IndexError) or "ZeroDivision" in str(error):
                if any(x.is_meta and not x.is_floating_point() for x in tensors_in(args[1:])):
                    self.doubt = f"`{name}` was given made-up integers"
            if "stride" in str(error):
                self.doubt = "meta tensors may be laid out otherwise than real ones"
            raise
        self._spend(sum(x.numel() for x in tensors_in(result)))
        return result


def _is_in_place(name: str) -> bool:
    augmented = name.startswith("__i") and name not in ("__invert__", "__int__", "__index__")
    return augmented or (name.endswith("_") and not name.endswith("__"))


def _is_real_valued(item: Any) -> bool:
    return isinstance(item, Tensor) and item.is_floating_point()


def _meta_like(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _on_meta_device(item: Any) -> Any:
    if isinstance(item, Tensor):
        return item if item.is_meta else _meta_like(item)
    is_device = isinstance(item, torch.device) or (isinstance(item, str) and item == "cpu")
    return torch.device("meta") if is_device else item


def _one_cell(item: Any) -> Any:
    if _is_real_valued(item) and item.is_meta:
        return torch.zeros((), dtype=item.dtype, device="cpu").expand(item.shape)
    return item


def _on_cpu(item: Any) -> Any:
    if not (isinstance(item, Tensor) and item.is_meta):
        return item
    cells = torch.empty(span(item), dtype=item.dtype, device="cpu")
    if len(cells) <= MAX_COMPUTED or not item.is_floating_point():
        cells.zero_()
    return cells.as_strided(item.shape, item.stride())


def _sketch(item: Any) -> Hashable:
    """All that a meta kernel can see of an argument."""
    if isinstance(item, Tensor):
        return item.shape, item.stride(), item.dtype
    if type(item) in (list, tuple):
        return tuple(map(_sketch, item))
    return (type(item), item) if isinstance(item, _PLAIN) else object()
