"""Products with the matrices that an index picks, for generated code to call. Needs only torch.

Tokens are sorted by expert, and each expert multiplies its own. Where the index cannot be read, as
under `torch.compile` or `torch.vmap`, they are packed into blocks of a size that is known anyway.

An array of tokens is tokens, rows, features. One with fewer tokens than the index has each of
them in several places running, as when a token goes to `k` experts.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from weaves.runtime.helpers.indexing import greater, is_empty, is_ordinary, lesser, nothing

Runs: TypeAlias = list[tuple[int, int]]
Sorted: TypeAlias = tuple[Tensor, Tensor, Runs | None]
"""The tokens in an order that keeps each expert's together, each token's place in that order, and
each chosen expert with its count. If no token had to move, the two tensors are one.

Without counts: the expert of each block, and each token's place in the blocks.
"""
_FEW_TOKENS = 32
_CACHED_ELEMENTS = 2**16


def sort(index: Tensor, experts: int) -> Sorted:
    """Each row of the matrix `index` picks from `experts` matrices of its own."""
    total, readable = index.shape[0] * experts, _is_readable(index)
    if total == 0 or index.numel() == 0:
        return index.flatten(), index.flatten(), []
    if readable and total == experts and index.numel() <= _FEW_TOKENS:
        few = [min(max(expert, 0), experts - 1) for expert in index.tolist()[0]]
        if len(set(few)) == len(few):  # as when one token is decoded
            unmoved = torch.arange(len(few), device=index.device)
            return unmoved, unmoved, [(expert, 1) for expert in few]
    chosen = index.clamp(0, experts - 1)  # an index that no element uses may be anything
    if index.shape[0] > 1:
        chosen = chosen + torch.arange(0, total, experts, device=index.device).unsqueeze(1)
    chosen = chosen.flatten()
    order = chosen.argsort(stable=True)
    places = order.scatter(0, order, torch.arange(order.shape[0], device=order.device))
    counts = chosen.new_zeros(total).scatter_add(0, chosen, torch.ones_like(chosen))
    if readable:
        return order, places, [run for run in enumerate(counts.tolist()) if run[1]]
    width = _block_width(order.shape[0], total)
    spare = -counts % width
    places = places + (spare.cumsum(0) - spare).index_select(0, chosen)
    owners = chosen.new_zeros(lesser(order.shape[0], 2 * total))
    return owners.scatter(0, places // width, chosen), places, None


def multiply(x: Tensor, table: Tensor, tokens: Sorted) -> Tensor:
    """`x[t] @ table[index[t]].T` for each token `t`."""
    order, places, runs = tokens
    shape = (places.shape[0], x.shape[1], table.shape[1])
    if x.numel() == 0 or table.numel() == 0 or is_empty(shape):
        return nothing(x, shape) + nothing(table, ())
    if runs is None:
        products = _packed(x, tokens, table.shape[0]) @ table.index_select(0, order).mT
        return products.reshape(-1, *shape[1:]).index_select(0, places)
    learns = table.requires_grad and torch.is_grad_enabled()
    if learns and is_ordinary(x) and is_ordinary(table):
        return _GroupedProduct.apply(x, table, tokens)  # type: ignore[no-untyped-call,no-any-return]
    if order is places and x.shape[0] == 1 and not learns:
        rows, turned = x[0], table.mT
        products = torch.stack([torch.mm(rows, turned[expert]) for expert, _ in runs])
    else:
        products = _products(_in_order(x, tokens), table, runs)
    return products if order is places else products.index_select(0, places)


def sum_outer(left: Tensor, right: Tensor, experts: int, tokens: Sorted) -> Tensor:
    """For each expert, the sum of `left[t].T @ right[t]` over its tokens `t`."""
    order, places, runs = tokens
    shape = (experts, left.shape[2], right.shape[2])
    if left.numel() == 0 or right.numel() == 0 or places.numel() == 0 or experts == 0:
        return nothing(left, shape) + nothing(right, ())
    if runs is None:
        products = _packed(left, tokens, experts).mT @ _packed(right, tokens, experts)
        return products.new_zeros(shape).index_add(0, order, products)
    return _outer_sums(_in_order(left, tokens), _in_order(right, tokens), experts, runs)


class _GroupedProduct(torch.autograd.Function):
    """`multiply`, with no sorted copy of all tokens, and each matrix's gradient made in place."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, table: Tensor, tokens: Sorted) -> Tensor:
        order, places, ctx.runs = tokens
        ctx.save_for_backward(x, table, order, places)
        products = x.new_empty((order.shape[0], x.shape[1], table.shape[1]))
        for runs, own, sources in _batches(x, order, ctx.runs):
            products.index_copy_(0, own, _written_products(x.index_select(0, sources), table, runs))
        return products

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, table, order, places), wanted = ctx.saved_tensors, ctx.needs_input_grad[0]
        if torch.is_grad_enabled() or not is_ordinary(grad):  # `out=` has no derivative
            left, right = (_in_order(each, (order, places, None)) for each in (grad, x))
            every = _products(left, table.mT, ctx.runs).index_select(0, places)
            summed = every.reshape(x.shape[0], -1, *x.shape[1:]).sum(1)
            return summed, _outer_sums(left, right, table.shape[0], ctx.runs), None
        of_x, of_table = torch.zeros_like(x) if wanted else None, torch.empty_like(table)
        for runs, own, sources in _batches(x, order, ctx.runs):
            left, right = grad.index_select(0, own), x.index_select(0, sources)
            for (expert, _), a, b in zip(runs, _shares(left, runs), _shares(right, runs)):
                torch.mm(a.T, b, out=of_table[expert])
            if of_x is not None:
                of_x.index_add_(0, sources, _written_products(left, table.mT, runs))
        for expert in set(range(table.shape[0])).difference(dict(ctx.runs)):
            of_table[expert].zero_()
        return of_x, of_table, None


def _batches(x: Tensor, order: Tensor, runs: Runs) -> list[tuple[Runs, Tensor, Tensor]]:
    """Some of `runs`, with their tokens and those of `x`. On a CPU, few enough to stay in cache."""
    most = _CACHED_ELEMENTS // x[0].numel() if x.is_cpu else order.shape[0]
    groups: list[Runs] = []
    counts: list[int] = []
    for run in runs:
        if not groups or counts[-1] + run[1] > most:
            groups.append([])
            counts.append(0)
        groups[-1].append(run)
        counts[-1] += run[1]
    sources = order // (order.shape[0] // x.shape[0])
    return list(zip(groups, order.split_with_sizes(counts), sources.split_with_sizes(counts)))


def _products(x: Tensor, table: Tensor, runs: Runs) -> Tensor:
    # The gradient of a single matrix would be as large as the table; `unbind` has one for all.
    matrices = table.unbind() if table.requires_grad and torch.is_grad_enabled() else table
    each = [functional.linear(s, matrices[e]) for (e, _), s in zip(runs, _shares(x, runs))]
    return torch.cat(each).reshape(*x.shape[:2], table.shape[1])


def _written_products(x: Tensor, table: Tensor, runs: Runs) -> Tensor:
    products = x.new_empty((*x.shape[:2], table.shape[1]))
    for (expert, _), share, place in zip(runs, _shares(x, runs), _shares(products, runs)):
        torch.mm(share, table[expert].T, out=place)
    return products


def _outer_sums(left: Tensor, right: Tensor, experts: int, runs: Runs) -> Tensor:
    sums = {e: a.T @ b for (e, _), a, b in zip(runs, _shares(left, runs), _shares(right, runs))}
    zeros = torch.zeros_like(sums[runs[0][0]])
    return torch.stack([sums.get(expert, zeros) for expert in range(experts)])


def _is_readable(index: Tensor) -> bool:
    if torch.compiler.is_compiling() or index.is_meta or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
        return False
    return torch.func.debug_unwrap(index) is index


def _block_width(tokens: int, experts: int) -> int:
    """At this width, twice as many blocks as experts are always enough.

    It is never 1, which a tracer would tell apart from the other widths.
    """
    return greater(2, (tokens + experts - 1) // experts)


def _in_order(x: Tensor, tokens: Sorted) -> Tensor:
    order, places, _ = tokens
    if (repeats := order.shape[0] // x.shape[0]) > 1:
        return x.index_select(0, order // repeats)
    return x if order is places else x.index_select(0, order)


def _shares(x: Tensor, runs: Runs) -> tuple[Tensor, ...]:
    """A matrix for each chosen expert, of the rows of its tokens."""
    return x.reshape(-1, x.shape[2]).split_with_sizes([count * x.shape[1] for _, count in runs])


def _packed(x: Tensor, tokens: Sorted, experts: int) -> Tensor:
    """A matrix for each block, of the rows of its tokens and then zeros."""
    owners, places, _ = tokens
    blocks, width = owners.shape[0], _block_width(places.shape[0], experts)
    every = x.repeat_interleave(places.shape[0] // x.shape[0], 0)
    packed = x.new_zeros((blocks * width, *x.shape[1:])).index_add(0, places, every)
    return packed.reshape(blocks, -1, x.shape[2])
