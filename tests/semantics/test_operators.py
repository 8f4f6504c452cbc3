"""Each operator and construct, against PyTorch or worked values."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from torch.nn import functional

import weaves as wv

INF = math.inf


def run(term, *arrays, **options):
    return wv.denote(term)(*arrays, **options).only()


def randn(*shape):
    seed = torch.Generator().manual_seed(sum(shape) + len(shape))
    return torch.randn(shape, generator=seed, dtype=torch.float64)


def close(found, expected):
    assert found.shape == tuple(expected.shape)
    np.testing.assert_allclose(found.astype(float), expected.numpy(), rtol=1e-11, atol=1e-13)


PLAIN = {
    "matmul": (lambda: wv.einsum("i j, j k -> k i"), [(2, 3), (3, 4)], lambda a, b: (a @ b).T),
    "three": (
        lambda: wv.einsum("i j, j k, k -> i"),
        [(2, 3), (3, 4), (4,)],
        lambda a, b, c: a @ b @ c,
    ),
    "trace": (lambda: wv.einsum("i i ->"), [(3, 3)], torch.trace),
    "merge": (
        lambda: wv.rearrange("a b c -> b (c a)"),
        [(2, 3, 4)],
        lambda x: x.permute(1, 2, 0).flatten(1),
    ),
    "window": (
        lambda: wv.reindex("n -> o k", n="2*o + k").configure(k=3, o="(n - 3)//2 + 1"),
        [(8,)],
        lambda x: x.unfold(0, 3, 2),
    ),
    "softmax": (lambda: wv.softmax("a [b] c"), [(2, 3, 4)], lambda x: x.softmax(1)),
    "log_softmax": (lambda: wv.softmax("[a] b", log=True), [(2, 3)], lambda x: x.log_softmax(0)),
    "layer_norm": (
        lambda: wv.layer_norm("a [b c]", affine=False),
        [(2, 3, 4)],
        lambda x: functional.layer_norm(x, (3, 4)),
    ),
    "rms_norm": (
        lambda: wv.rms_norm("a [b]", affine=False),
        [(2, 3)],
        lambda x: functional.rms_norm(x, (3,), eps=1e-6),
    ),
    "sum": (lambda: wv.reduce("[a] b [c]", "sum"), [(2, 3, 4)], lambda x: x.sum((0, 2))),
    "prod": (lambda: wv.reduce("a [b]", "prod"), [(2, 3)], lambda x: x.prod(1)),
    "max": (lambda: wv.reduce("[a] b", "max"), [(2, 3)], lambda x: x.amax(0)),
    "min": (lambda: wv.reduce("[a] b", "min"), [(2, 3)], lambda x: x.amin(0)),
    "concat": (
        lambda: wv.concat("[m] b, [n] b -> [c] b"),
        [(2, 3), (1, 3)],
        lambda a, b: torch.cat((a, b)),
    ),
    "pool": (
        lambda: wv.pool("c [n]", kernel=3, stride=2, padding=1),
        [(2, 6)],
        lambda x: functional.max_pool1d(x, 3, 2, 1),
    ),
    "ellipsis": (lambda: wv.softmax("... [k]"), [(2, 3, 4)], lambda x: x.softmax(-1)),
}


@pytest.mark.parametrize("name", PLAIN)
def test_against_pytorch(name):
    term, shapes, reference = PLAIN[name]
    arrays = [randn(*shape) for shape in shapes]
    (found,) = run(term(), *arrays)
    close(found, reference(*arrays))
    last = tuple(n - 1 for n in found.shape)
    assert wv.denote(term()).at(last, *arrays) == found[last]


def test_convolution():
    x, weight, bias = randn(2, 4, 5, 6), randn(6, 2, 3, 2), randn(6)
    settings = {"stride": (2, 1), "padding": 1, "dilation": (1, 2), "groups": 2}
    term = "b" >> wv.conv("4 h w -> 6", kernel=(3, 2), **settings)
    (found,) = run(term, x, weights={"weight": weight, "bias": bias})
    close(found, functional.conv2d(x, weight, bias, **settings))


def test_field_arithmetic_is_exact():
    thirds = [Fraction(1, 3)] * 3
    assert run(wv.einsum("i, i ->"), thirds, thirds)[0][()] == Fraction(1, 3)
    assert run(wv.reduce("[n]", "sum"), [1e300, 1.0, -1e300])[0][()] == 1
    assert sum(run(wv.softmax("[n]"), [0.1, 2, -3])[0]) == 1


def test_gather_and_scatter_add():
    table, ids = randn(4, 2), torch.tensor([3, 0, 3])
    close(run(wv.gather("[v] d, n -> n d"), table, ids)[0], table[ids])
    (summed,) = run(wv.scatter_add("[n] d, [n] -> [v] d", v=4), table[:3], ids)
    close(summed, torch.zeros_like(table).index_add(0, ids, table[:3]))


def test_top_k_takes_the_lowest_position_of_a_tie():
    values, positions = run(wv.topk("[n] -> [3]"), [1, 5, 2, 5, 2])
    assert values.tolist() == [5, 5, 2] and positions.tolist() == [1, 3, 2]
    assert positions.dtype == np.int64


def test_masks_and_coordinates():
    (mask,) = run(wv.mask("q k", "k <= q"), sizes={"q": 2, "k": 3})
    assert mask.dtype == bool and mask.tolist() == [[True, False, False], [True, True, False]]
    assert run(wv.coordinate("n"), sizes={"n": 3})[0].tolist() == [0, 1, 2]


def test_a_masked_softmax_and_a_fully_masked_one():
    (found,) = run(wv.softmax("q [k]"), [[0, -INF, 0], [-INF] * 3, [INF, 0, 0]])
    assert found[0].tolist() == [Fraction(1, 2), 0, Fraction(1, 2)]
    assert np.isnan(found[1:].astype(float)).all()


def test_where_does_not_use_the_other_side():
    @wv.term("n -> n")
    def safe(x):
        return wv.where(x != 0, 1 / x, 7)

    assert run(safe, [0, 4])[0].tolist() == [7, Fraction(1, 4)]


def test_empty_sums_and_products():
    rest = wv.reindex("n -> m", n="m + 1").configure(m="n - 1")
    assert run(rest @ wv.reduce("[m]", "sum"), [5])[0] == 0
    assert run(rest @ wv.reduce("[m]", "prod"), [5])[0] == 1


def test_a_scan_carries_and_stacks():
    @wv.term("d, d -> d, d")
    def accumulate(total, x):
        return total + x, total * x

    start, xs = [1, 10], [[2, 20], [3, 30]]
    last, each = run(wv.scan(accumulate, "t", carried=1), start, xs)
    assert last.tolist() == [6, 60] and each.tolist() == [[2, 200], [9, 900]]


def test_a_repeated_block_has_its_own_weights_and_a_lift_shares_them():
    term = "b" >> wv.linear("1 -> 1", bias=False).repeat(3)
    weights = {f"{i}.weight": [[prime]] for i, prime in enumerate((2, 3, 5))}
    assert run(term, [[1], [7]], weights=weights)[0].tolist() == [[30], [210]]


def test_a_case_split_follows_the_sizes():
    term = wv.cases(
        "n >= 2", wv.reduce("[n]", "max"), wv.reduce("[n]", "sum") @ wv.elementwise("neg")
    )
    assert run(term, [3, 4])[0] == 4 and run(term, [3])[0] == -3


def test_categorical_odds_and_noise():
    kernel = wv.denote(wv.categorical("[v]"))
    odds = {int(index): chance for (index,), chance in kernel([1, 0, 3]).items()}
    assert odds == {0: Fraction(1, 4), 2: Fraction(3, 4)}
    drawn = [int(kernel([1, 0, 3], noise=[u]).only()[0]) for u in (0, 0.24, 0.25, 0.99)]
    assert drawn == [0, 0, 2, 2]
    for weights in ([0, 0], [2, -1], [INF, 1]):
        assert math.isnan(kernel(weights).only()[0].item())
        assert math.isnan(kernel(weights, noise=[0.5]).only()[0].item())


def test_noise_has_the_axes_of_scans_and_then_of_lifts():
    term = "b" >> wv.scan(wv.dropout(0.5), "t", carried=0)
    kept = [[True, False], [False, False], [True, True]]
    assert run(term, np.ones((2, 3)), noise=[kept])[0].tolist() == [[2, 0, 2], [0, 0, 2]]


def test_noise_sites_count_the_branch_not_taken():
    term = wv.cases("n >= 2", "n" >> wv.dropout(0.5), "n" >> wv.dropout(0.75))
    assert run(term, [1], noise=[[False], [True]])[0].tolist() == [4]


def test_dropout_is_the_identity_in_eval_mode():
    assert run("n" >> wv.dropout(0.5), [1, 2], training=False)[0].tolist() == [1, 2]
