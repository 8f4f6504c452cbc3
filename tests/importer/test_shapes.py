"""Moving elements at symbolic sizes: one import, held against eager PyTorch on a grid of sizes."""

import itertools
import random
import warnings

import pytest
import torch
from torch.nn import functional

from tests.importer.opinfo.cases import leaves
from weaves.importer.checking import unconfirmed
from weaves.importer.path import current, is_running
from weaves.importer.program import Program
from weaves.importer.symbols import unwrap_number
from weaves.runtime.module import WeaveModule
from weaves.spec.binding import bind
from weaves.spec.conditions import holds
from weaves.spec.sizes import Size


def _example(array, sizes):
    shape = [axis.size.evaluate(sizes) for axis in array.shape]
    if array.datatype.kind == "int":
        low, high = (bound.evaluate(sizes) for bound in (array.datatype.low, array.datatype.high))
        return torch.randint(low, high + 1, shape)
    return torch.rand(shape) < 0.5 if array.datatype.kind == "bool" else torch.randn(shape)


def _placement(x):
    return [*x.shape, *x.stride(), x.storage_offset()]


def agrees(function, *signatures, top=4, strides=True):
    """The import raises, shapes, strides and computes as PyTorch does at all sizes up to `top`."""
    claims = []

    def traced(*tensors):
        results = list(leaves(function(*tensors)))
        placed = [_placement(x) if strides else list(x.shape) for x in results]
        if is_running():
            claims.append((current(), placed))
        return results, placed if not is_running() else None

    program = Program.of(traced, {f"x{i}": text for i, text in enumerate(signatures)})
    found, report = unconfirmed(program)
    assert not report.undecided, report.undecided[0].message
    module = WeaveModule(
        found.node, found.assumptions, bind(found.assumptions, ()).values, found.weights
    )
    free = program.assumptions.names.free

    def eager(sizes):
        torch.manual_seed(0)
        tensors = [_example(array, sizes) for array in program.inputs.values()]
        try:
            with warnings.catch_warnings(action="ignore"):
                return tensors, *traced(*(x.clone() for x in tensors))
        except (RuntimeError, IndexError, ValueError):
            return None

    for fault in report.counterexamples:
        sizes = {var: fault.sizes.get(var.name, 1) for var in free}
        assert fault.effect == "silent" or eager(sizes) is None, (fault.sizes, fault.message)
    for point in itertools.product(range(1, top + 1), repeat=len(free)):
        sizes = dict(zip(free, point))
        truth = eager(sizes)
        taken = [placed for path, placed in claims if holds(path.known, sizes)]
        assert len(taken) == (truth is not None), sizes
        if truth is None:
            assert report.verdict == "refuted"
            continue
        tensors, results, placed = truth
        claimed = [[Size.of(unwrap_number(n)).evaluate(sizes) for n in row] for row in taken[0]]
        assert claimed == placed, sizes
        torch.testing.assert_close(list(leaves(module(*tensors))), results, msg=str(sizes))


ONE_MATRIX = {
    "view of a transpose": lambda x: x.t().view(-1),
    "view of a slice": lambda x: x[:, 1:].view(-1),
    "view of a step": lambda x: x[:, ::2].view(-1),
    "reshape of a slice": lambda x: x[:, :2].reshape(-1),
    "view in pairs": lambda x: x.view(-1, 2),
    "view of an expansion": lambda x: x[:, None].expand(-1, 2, -1).view(-1, x.shape[1]),
    "unflatten": lambda x: x.t().unflatten(0, (2, -1)),
    "squeeze": lambda x: x.squeeze().sum(0).contiguous(),
    "squeeze one": lambda x: x.squeeze(1).unsqueeze(-1),
    "expand": lambda x: x.expand(2, 3, -1),
    "contiguous": lambda x: x.t().contiguous(),
    "clone": lambda x: x.t()[::2].clone(),
    "sum of two layouts": lambda x: x.t() + x.t().contiguous(),
    "clipped slices": lambda x: (x[1:3], x[-2:], x[:-2], x[3:1], x[-3:2, 1::2]),
    "slice by a size": lambda x: (x[: x.shape[1]], x[-x.shape[1] :], x[x.shape[1] :]),
    "slice by a size of either sign": lambda x: x[:, : x.shape[0] - 2],
    "slice by minus zero": lambda x: x[:, : -(x.shape[0] % 2)],
    "step by a size": lambda x: x[:, :: x.shape[0] - 1],
    "select": lambda x: (x[2], x[:, -2]),
    "select by a size": lambda x: x[:, x.shape[0] - 3],
    "a list": lambda x: x[[1, -3]],
    "a list that reads nothing": lambda x: x[2:, [1]],
    "narrow": lambda x: x.narrow(1, -2, x.shape[0]),
    "diagonals": lambda x: (x.diagonal(), x.diagonal(1), x.diagonal(-2)),
    "windows": lambda x: x.unfold(1, x.shape[0], 2),
    "as_strided": lambda x: x[1:].as_strided((2, 2), (x.shape[0], 1)),
    "as_strided of a transposed copy": lambda x: (x.t() * 2).as_strided((3,), (2,)),
    "chunk": lambda x: x.chunk(3, 1)[-1],
    "third chunk": lambda x: x.chunk(3, 1)[2],
    "split by sizes": lambda x: x.split([x.shape[0], 1], 1),
    "split off the rest": lambda x: x.split([2, x.shape[1] - 2], 1),
    "split in halves": lambda x: x.split((x.shape[1] + 1) // 2, 1)[-1],
    "tensor_split": lambda x: (*x.tensor_split(3), *x.tensor_split([1, -1], 1)),
    "hsplit": lambda x: x.hsplit(2),
    "unbind": lambda x: x[:2].unbind()[-1],
    "cat of its transpose": lambda x: torch.cat([x, x.t()]),
    "cat past an empty vector": lambda x: torch.cat([x[0, 2:], x], 1),
    "stack": lambda x: torch.stack([x[1:], x[:-1]], 1),
    "repeat": lambda x: x.repeat(2, x.shape[1] - 2, 1),
    "repeat nothing": lambda x: x[:, 2:].repeat(1, -1),
    "repeat_interleave": lambda x: x.repeat_interleave(x.shape[0], 1),
    "flip and roll": lambda x: (x.t().flip(0), x.roll((1, -x.shape[0]), (0, 1)), x.roll(3)),
    "triangles": lambda x: (x.tril(x.shape[1] - x.shape[0]), x.triu(1), x[0].diag(-1)),
    "pad": lambda x: functional.pad(x, (x.shape[0] - 3, 1, -2, 1), value=1.5),
    "pad with the least number": lambda x: functional.pad(x, (0, 1), value=torch.finfo().min),
    "pad by reflection": lambda x: functional.pad(x, (2, x.shape[0] - 2), "reflect"),
    "pad by replication": lambda x: functional.pad(x, (-1, x.shape[0] - 2), "replicate"),
    "pad in a circle": lambda x: functional.pad(x, (x.shape[0], 1), "circular"),
    "patches": lambda x: functional.unfold(x[None], (2, 3), padding=(0, 1), stride=2),
    "patches and back": lambda x: functional.fold(
        functional.unfold(x[None], 2, 1, 1), x.shape, 2, 1, 1
    ),
    "pixel_unshuffle": lambda x: functional.pixel_shuffle(
        functional.pixel_unshuffle(x[None], 2).flip(0), 2
    ),
    "unsqueeze in place": lambda x: [x.unsqueeze_(1).transpose_(0, 2), x],
}


@pytest.mark.parametrize("name", ONE_MATRIX)
def test_one_matrix(name):
    agrees(ONE_MATRIX[name], "m n", top=5)


LOOKUPS = {
    "rows": (lambda x, i: x[i], "int<-m:m> k"),
    "columns of a transpose": (lambda x, i: x.t()[:, i], "int<m> k 2"),
    "pairs": (lambda x, i: x[torch.arange(x.shape[0])[:, None], i], "int<-n:n> m k"),
    "apart": (lambda x, i: x.expand(2, -1, -1).transpose(0, 1)[i, :, [0]], "int<m> k"),
    "with a size": (lambda x, i: x[[0, x.shape[0] - 1]][:, None, i], "int<n> k"),
    "gather": (lambda x, i: x.gather(1, i), "int<n> k 3"),
    "index_select": (lambda x, i: x.index_select(-1, i), "int<n> k"),
    "take": (lambda x, i: x.t().take(i), "int<m*n> k"),
    "take_along_dim": (lambda x, i: x.take_along_dim(i, 1), "int<n> k 2"),
    "scatter": (lambda x, i: x.scatter(1, i, i.cumsum(1).float()), "int<n> k 3"),
    "scatter a number": (lambda x, i: x.scatter(0, i, 2.0), "int<m> 2 k"),
    "scatter_add": (lambda x, i: x.scatter_add(1, i, x), "int<n> m k"),
    "largest sent": (lambda x, i: x.scatter_reduce(1, i, -x, "amax"), "int<n> m k"),
    "index_add": (lambda x, i: x.index_add(0, i, x), "int<m> k"),
    "index_fill of nothing": (lambda x, i: x[:, :0].index_fill(0, i, 1), "int<m + 1> k"),
    "index_put": (lambda x, i: x.index_put((i,), x[0], accumulate=True), "int<m> k"),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_lookups(name):
    function, index = LOOKUPS[name]
    agrees(function, "m n", index, top=3)


WRITES = [
    "x[1:, :2] = 0",
    "x[:, ::2] = x[:, :1] * 2",
    "x[-1] = x[0]",
    "x[1:] = x[:-1]",
    "x[:, 0] = x[:1].sum(1, keepdim=True)",
    "x[..., None, 1:] += 1",
    "x[x > 0] = -1",
    "x[:, x[0] > 0] = x[:, :1] + 1",
    "x[[0, -1], [-1, 0]] = x[0, 0] + torch.arange(2)",
    "x.t()[1:].mul_(2)",
    "x.diagonal().zero_()",
    "x.t().reshape(-1)[0] = 7",
    "x.t().contiguous().add_(1)",
    "y = x.t().flatten(); x.neg_(); x = torch.cat([x.flatten(), y])",
    "y = x[0]; x.add_(1); y.mul_(2); x = x + y",
    "x.expand(3, -1, -1)[1, 0] = 5",
    "x[:, :1].expand_as(x).add_(1)",
    "x[:1].expand_as(x).masked_fill_(x > 0, 3)",
    "x.unfold(1, 2, 2).mul_(2)",
    "x.unfold(1, 2, 1)[:, 0].add_(1)",
    "x.as_strided((2,), (x.shape[1] + 1,)).fill_(1)",
    "x.chunk(2, 1)[-1].zero_()",
    "x[0].expand(2, -1)[:, ::2] = 0.5",
    "x[0].expand(3, -1)[[0, 2]] = 0.5",
    "x[0][:] = x[0, -1]",
    "x[1:] += x[:-1]",
    "x[None].copy_(x)",
    "x[torch.arange(x.shape[0]).flip(0)] = x",
    "x[[0]] = x[-1]",
    "x[None][-1] = x[None]",
    "x[0] = x[:1]",
    "y = x[0].expand(2, -1); y[:] = y",
    "x[x[:, 0] > 0] = x[0]",
    "x[[0, 2], 1:] = 1",
    "x.t().fill_diagonal_(-torch.inf)",
    "x.index_add_(0, torch.arange(x.shape[0]), x)",
]


@pytest.mark.parametrize("statement", WRITES)
def test_writes_reach_all_that_shares_the_memory(statement):
    scope = {"torch": torch}
    exec(f"def write(x):\n    {statement}\n    return x", scope)
    agrees(scope["write"], "m n")


STEPS = [
    "x.transpose(0, -1)",
    "x.movedim(0, -1)",
    "x[1:]",
    "x[..., :2]",
    "x[..., ::2]",
    "x[None]",
    "x[..., None]",
    "x.unsqueeze(1)[..., 0]",
    "x.unsqueeze(1).expand(-1, 2, *x.shape[1:])",
    "x.flatten(-2)",
    "x.view(x.shape[0], -1)",
    "x.view(*x.shape, 1)",
    "x.contiguous()",
    "x.clone()",
    "x * 2",
    "x + x[:1]",
    "x[0] - x",
    "x.flip(0)",
    "x[[0]]",
    "x[..., [0, 0]]",
    "torch.cat([x, x], 1)",
    "torch.stack([x, x])",
    "functional.pad(x, (1, 0))",
    "functional.pad(x, (-1, 0))",
]


def strides_agree(seed, signature):
    body = "".join(f"    x = {step}\n" for step in random.Random(seed).choices(STEPS, k=4))
    scope = {"torch": torch, "functional": functional}
    exec(f"def chain(x):\n{body}    return x", scope)
    print(body)
    agrees(scope["chain"], signature, top=3)


@pytest.mark.parametrize("seed", range(20))
def test_strides_of_random_chains(seed):
    strides_agree(seed, "m 2 n" if seed % 2 else "m n k")


def test_strides_are_known_after_a_long_chain():
    def deep(x):
        x = x.t()
        for _ in range(500):
            x = x + 1
        return x.t().view(-1)

    assert unconfirmed(Program.of(deep, {"x": "m n"}))[1].verdict == "verified"
