"""Real tensors that the code reads: parameters, buffers and constants."""

from __future__ import annotations

from typing import Any

import torch

from weaves.importer import algebra, layouts, movement
from weaves.importer.path import current
from weaves.importer.pointwise import arange, cast, datatype_of, full
from weaves.importer.signals import Unsupported
from weaves.importer.values import Value, nameless
from weaves.spec.arrays import Array, Datatype, Shape
from weaves.spec.nodes import Node, Weight
from weaves.spec.sizes import Size, Var

MAX_CONCRETE = 4096
"""The most elements of a constant whose values are carried along, for code that asks for them."""
_MAX_WRITTEN_OUT = 32
_WEIGHT_SERIAL = 2


def _weight(name: str, array: Array, trainable: bool) -> Node:
    return Weight(Var(name, _WEIGHT_SERIAL), array, trainable=trainable)


def weight(
    name: str, dims: Shape, dtype: torch.dtype, datatype: Datatype, trainable: bool
) -> Value:
    (wire,) = current().emit(_weight, (), name, Array(datatype, nameless(dims)), trainable)
    value = Value(wire, dims, dtype)
    value.layout = layouts.contiguous(value.sizes)
    return value


def lifted(tensor: torch.Tensor) -> Value:
    """The value of a real tensor, the same for the whole of a run."""
    path = current()
    if id(tensor) not in path.lifted:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
            raise Unsupported("sparse, nested and quantized tensors are not followed")
        name = path.names.get(id(tensor))
        value = _stored(tensor, name) if name else _constant(tensor)
        strides = layouts.Placement(tuple(map(Size.of, tensor.stride())))
        usual = torch.empty(tensor.shape, device="meta").stride() == tensor.stride()
        value.layout = layouts.Layout(lambda: strides, tensor.is_contiguous(), usual)
        value.tensor = tensor
        path.lifted[id(tensor)] = value
    found: Value = path.lifted[id(tensor)]
    return found


def _stored(tensor: torch.Tensor, name: str) -> Value:
    shared, datatype = current().shared, datatype_of(tensor.dtype)
    bounded = datatype.kind == "int" and not tensor.is_meta and tensor.numel()
    if bounded:
        datatype = Datatype("int", Size.of(int(tensor.min())), Size.of(int(tensor.max())))
        shared.granted["integer buffers stay within the range of their present values"] = None
    shared.weights[name] = tensor.detach()
    trainable = isinstance(tensor, torch.nn.Parameter) and tensor.requires_grad
    value = weight(name, nameless(tensor.shape), tensor.dtype, datatype, trainable)
    if datatype.kind == "int" and tensor.is_meta:
        value.sources = frozenset({algebra.UNREAD + name})
    return value


def _constant(tensor: torch.Tensor) -> Value:
    """Written out in the term if it is small or regular, and otherwise a buffer."""
    path, dims, flat = current(), nameless(tensor.shape), tensor.detach().reshape(-1)
    datatype_of(tensor.dtype)
    if tensor.is_meta or tensor.requires_grad:
        value = _stored(tensor, _new_name(tensor))
    elif not len(flat) or bool((flat == flat[0]).all()):
        value = full(dims, flat[0].item() if len(flat) else 0, tensor.dtype).copy()
    elif tensor.dtype == torch.int64 and torch.equal(flat.cpu(), torch.arange(len(flat))):
        value = movement.reshaped(arange(len(flat)), dims)
    elif len(flat) <= _MAX_WRITTEN_OUT:
        parts = [full((1,), element, tensor.dtype) for element in flat.tolist()]
        value = movement.reshaped(cast(algebra.concatenated(parts, 0), tensor.dtype), dims)
    else:
        value = _stored(tensor, _new_name(tensor))
    if not tensor.is_meta and len(flat) <= MAX_CONCRETE:
        path.concrete[value.wire] = tensor.detach().cpu().clone()
    return value


def _new_name(tensor: torch.Tensor) -> str:
    """A buffer's name, shared with an equal constant that another run has met."""
    weights = current().shared.weights
    for name, other in weights.items():
        if name.startswith("_constant") and _equal(tensor, other):
            return name
    return f"_constant{len(weights)}"


def _equal(a: torch.Tensor, b: Any) -> bool:
    if (a.shape, a.dtype, a.device) != (b.shape, b.dtype, b.device):
        return False
    return a.is_meta or bool(((a == b) | ((a != a) & (b != b))).all())
