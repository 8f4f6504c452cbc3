"""Operators on tensors, for generated code to call where one PyTorch function will not do.

Target axes come last. This module needs only torch.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from weaves.runtime.helpers.indexing import INT64_MAX, Shape, is_empty, nothing, scalar

_EINSUM_LABELS = 52
_MANY_QUERIES = 256


def constant(value: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.full((), scalar(value, dtype), dtype=dtype, device=device)


def kept(slot: Hashable, sizes: tuple[int, ...], make: Callable[[], Any]) -> Any:
    """What `make` gives, which depends on weights and `sizes` alone.

    A module in inference holds the last result for each `slot`: see `packing`.
    """
    return make()


def saturated(value: int) -> int:
    """The nearest 64-bit integer, which compares with the others as `value` does."""
    return max(-INT64_MAX - 1, min(value, INT64_MAX))


def wide(dtype: torch.dtype) -> torch.dtype:
    """`dtype`, or float32 in place of a 16-bit format."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def contract(operands: Sequence[Tensor], labels: Sequence[Sequence[int]], kept: int) -> Tensor:
    """The sum of products over every label from `kept` on."""
    sizes = {label: n for x, own in zip(operands, labels) for label, n in zip(own, x.shape)}
    first = operands[0]
    if is_empty(sizes.values()):  # einsum would multiply an empty sum by another's infinities
        zeros = torch.stack([nothing(x, ()) for x in operands])
        return nothing(zeros, [sizes[label] for label in range(kept)])
    if len(sizes) <= _EINSUM_LABELS and (first.is_floating_point() or first.device.type == "cpu"):
        pairs = [part for pair in zip(operands, labels) for part in pair]
        return torch.einsum(*pairs, list(range(kept)))
    # Accelerators have no integer matrix product.
    product = first.new_ones(())
    for x, own in zip(operands, labels):
        ordered = x.permute([own.index(label) for label in sorted(own)])
        product = product * ordered.reshape([sizes[i] if i in own else 1 for i in sorted(sizes)])
    return product.sum(tuple(range(kept, len(sizes)))) if kept < len(sizes) else product


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.linear(x, weight, bias)


def softmax(x: Tensor, dim: int, log: bool) -> Tensor:
    return torch.log_softmax(x, dim) if log else torch.softmax(x, dim)


def normalize(
    x: Tensor,
    centre: bool,
    epsilon: float,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """Layer norm or RMS norm, along the last dimension."""
    if centre:
        return functional.layer_norm(x, x.shape[-1:], weight, bias, epsilon)
    scaled = functional.rms_norm(x, [x.shape[-1]], weight, epsilon)
    return scaled if bias is None else scaled + bias


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    masks: Sequence[Tensor],
    causal: bool,
    scale: float,
    ahead: int = 0,
) -> Tensor:
    """A boolean mask says which scores to keep, and a real one is added to them.

    With `causal`, query `i` sees the keys up to `i + ahead`. Runs of heads may share their keys.
    """
    mask = masks[0] if masks else None
    (batch, heads, queries, width), keys, values = q.shape, k.shape[2], v.shape[3]
    if causal and ahead:  # the kernel's own mask has no offset
        causal = False
        if ahead < keys - 1:
            every = torch.ones((1, 1, queries, keys), dtype=torch.bool, device=q.device)
            mask = every.tril(max(ahead, -queries))
    if len(masks) > 1:
        mask = q.new_zeros(())
        for part in masks:
            mask = torch.where(part, mask, -math.inf) if part.dtype == torch.bool else mask + part
    on_cpu, repeats = q.device.type == "cpu", heads // k.shape[1]
    if repeats > 1 and mask is None and not causal:  # then each key is read only once
        q = q.reshape(batch, k.shape[1], repeats * queries, width)
    elif repeats > 1 and not on_cpu:  # not every fast kernel there takes groups
        k, v = k.repeat_interleave(repeats, 1), v.repeat_interleave(repeats, 1)
    # The CPU's blockwise kernel wants one width, and has no second derivative.
    uneven = on_cpu and values != width and not torch.compiler.is_exporting()
    if uneven and queries >= _MANY_QUERIES and not torch.is_grad_enabled():
        q, k, v = (functional.pad(x, (0, max(values, width) - x.shape[3])) for x in (q, k, v))
    if q.is_cuda and not torch.compiler.is_compiling():
        # Its kernel is chosen by width alone, and then fails on these.
        q, k, v = _aligned(q), _aligned(k), _aligned(v)
        if mask is not None and mask.shape[-1] != keys:
            mask = mask.expand(*mask.shape[:-1], keys).contiguous()
    grouped = True if q.shape[1] != k.shape[1] else False  # noqa: SIM210  # never a symbol
    mixed = functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=grouped
    )
    if mixed.shape[3] != values:
        mixed = mixed[..., :values]
    return mixed if mixed.shape[1] == heads else mixed.reshape(batch, heads, queries, values)


def _aligned(x: Tensor) -> Tensor:
    """`x`, with each row at a multiple of 16 bytes if its width is one."""
    if not any(n * x.element_size() % 16 for n in (x.storage_offset(), *x.stride()[:3])):
        return x
    return x.clone(memory_format=torch.contiguous_format)


def embedding(table: Tensor, index: Tensor) -> Tensor:
    """The rows of the matrix `table` at `index`."""
    if table.numel() == 0 or index.numel() == 0:
        return nothing(table, (*index.shape, table.shape[1]))
    return functional.embedding(index, table)


def gather(table: Tensor, index: Tensor) -> Tensor:
    """`result[s, i, j] = table[s, index[s, i], j]`."""
    shape = (*index.shape, table.shape[2])
    if is_empty(shape):
        return nothing(table, shape)
    return table.gather(1, index.unsqueeze(2).expand(shape))


def scatter_add(values: Tensor, index: Tensor, size: int) -> Tensor:
    shape = (*values.shape[:-1], size)
    if values.numel() == 0:
        return nothing(values, shape)
    return values.new_zeros(shape).scatter_add(-1, index, values)


def top(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest elements and their positions. `torch.topk` would break ties arbitrarily."""
    keys = x.to(torch.uint8) if x.dtype == torch.bool else x.detach()
    positions = keys.argsort(dim=-1, descending=True, stable=True)[..., :count].contiguous()
    return x.gather(-1, positions), positions


def keeps(
    shape: Shape, chance: float, device: torch.device, generator: torch.Generator | None
) -> Tensor:
    """Independent booleans, each true with probability `chance`."""
    if chance == 1 or is_empty(shape):  # `native_dropout` gives an empty mask another dtype
        return torch.ones((), dtype=torch.bool, device=device).expand(tuple(shape))
    if generator is None and torch.compiler.is_compiling():
        # Inductor may fuse a reader of the mask into a kernel that runs before `bernoulli_` does.
        ones = torch.ones(tuple(shape), dtype=torch.float32, device=device)
        return torch.native_dropout(ones, 1 - chance, True)[1].bool()
    blank = torch.empty(tuple(shape), dtype=torch.bool, device=device)
    return blank.bernoulli_(chance, generator=generator)


def dropout(x: Tensor, kept: Tensor | None, scale: float) -> Tensor:
    """A dropped element is 0 even if it was infinite. With no noise this is the identity."""
    return x if kept is None or scale == 1 else torch.where(kept, x * scale, 0)


def categorical(weights: Tensor, noise: Tensor) -> Tensor:
    """The least position at which the running sum exceeds `noise` times the whole."""
    weights = weights.detach().to(noise.dtype)
    running = (weights / weights.amax(-1, keepdim=True)).cumsum(-1)
    whole = running[..., -1:]
    # Rounding must not carry the threshold up to the whole, past the last possible position.
    threshold = torch.minimum(noise.unsqueeze(-1) * whole, whole.nextafter(torch.zeros_like(whole)))
    return (running <= threshold).sum(-1).clamp(max=weights.shape[-1] - 1)


def stack(
    slices: list[Tensor], dim: int, shape: Shape, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """A scan's output, which has `shape` even when there were no steps."""
    if not slices:
        return torch.zeros(tuple(shape), dtype=dtype, device=device)
    return torch.stack(slices, dim)
