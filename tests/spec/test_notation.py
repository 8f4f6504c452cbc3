"""Each operator of the notation computes what PyTorch's own does."""

import math

import pytest
import torch
import torch.nn.functional as F  # noqa: N812

import weaves as wv


def draw(*shape):
    return torch.randn(
        shape, dtype=torch.float64, generator=torch.Generator().manual_seed(len(shape))
    )


def run(term, *inputs, assume=(), **sizes):
    return wv.compile(term, assume=assume).double()(*inputs, **sizes)


X, M, IDS = draw(2, 3, 4), draw(4, 5), torch.tensor([2, 0, 2])
CASES = {
    "einsum": (wv.einsum("b n d, d e -> b e n"), (X, M), torch.einsum("bnd,de->ben", X, M)),
    "three operands": (
        wv.einsum("i j, j k, i k ->"),
        (X[0], M, X[0] @ M),
        (X[0] @ M).square().sum(),
    ),
    "diagonal": (wv.einsum("i i -> i"), (M[:, :4],), M.diagonal()),
    "grouped": (wv.einsum("(h d) e -> (e h)", h=2), (M,), M.view(2, 2, 5).sum(1).T.flatten()),
    "ellipsis": (wv.einsum("... d, d e -> ... e"), (X, M), X @ M),
    "rearrange": (
        wv.rearrange("b n (h d) -> h (n b) d 1", h=2),
        (X,),
        X.view(2, 3, 2, 2).permute(2, 1, 0, 3).reshape(2, 6, 2, 1),
    ),
    "flip": (wv.reindex("n -> m", n="n - 1 - m", m="n"), (M[0],), M[0].flip(0)),
    "select": (wv.reindex("n d -> d", n=0), (M,), M[0]),
    "pad": (
        wv.reindex("n -> m", n="m - 2", m="n + 3", fill=7),
        (M[0],),
        F.pad(M[0], (2, 1), value=7),
    ),
    "triangle": (wv.reindex("q k -> q k", where="k <= q"), (M,), M.tril()),
    "column-major merge": (
        wv.reindex("a b -> x", x="a + 4*b").configure(a=4, x="4*b"),
        (M,),
        M.T.flatten(),
    ),
    "concat": (wv.concat("[a] d, [b] d -> [c] d"), (M, 2 * M), torch.cat([M, 2 * M])),
    "softmax": (wv.softmax("b [n] d"), (X,), X.softmax(1)),
    "mean": (wv.reduce("b n d -> d b", "mean"), (X,), X.mean(1).T),
    "max": (wv.reduce("[b] n [d]", "max"), (X,), X.amax((0, 2))),
    "all": (wv.reduce("bool n [d]", "all"), (M > -1,), (M > -1).all(1)),
    "any": (wv.reduce("bool n [d]", "any"), (M > 1,), (M > 1).any(1)),
    "gather": (wv.gather("[v] d, n -> n d"), (M, IDS), M[IDS]),
    "scatter": (
        wv.scatter_add("[n] d, [n] -> [4] d"),
        (X[0], IDS),
        torch.zeros(4, 4).double().index_add(0, IDS, X[0]),
    ),
    "topk": (wv.topk("n [d] -> n [2]", d=5), (M,), tuple(M.topk(2))),
    "max pool": (wv.pool("c [h w]", kernel=3, stride=2, padding=1), (X,), F.max_pool2d(X, 3, 2, 1)),
    "mean pool": (
        wv.pool("c [h w]", "mean", kernel=2, padding=1),
        (X,),
        F.avg_pool2d(X, 2, None, 1),
    ),
    "scan": (
        wv.scan(wv.elementwise("add") @ wv.wires("", 0, 0), "t"),
        (M[0, 0], M[1]),
        (M[0, 0] + M[1].sum(), M[0, 0] + M[1].cumsum(0)),
    ),
    "cases": (wv.cases("n > 4", wv.softmax("[n]"), wv.elementwise("neg")), (M[:, 0],), -M[:, 0]),
    "swap": (wv.identity("b n d, i j") @ wv.wires(",", 1, 0), (X, M), (M, X)),
    "shared operand": (wv.identity("b n d, d e") @ wv.einsum("n d, d e -> n e"), (X, M), X @ M),
    "lifted parts": (
        wv.wires("n d", 0, 0) @ (wv.elementwise("neg") * wv.softmax("[k]")),
        (M,),
        (-M, M.softmax(1)),
    ),
    "grouped middle": (wv.identity("a b c") @ wv.reduce("[n] ...", "sum"), (X,), X.sum(0)),
}


@pytest.mark.parametrize("name", CASES)
def test_operator_matches_torch(name):
    term, inputs, expected = CASES[name]
    torch.testing.assert_close(run(term, *inputs), expected)


@pytest.mark.parametrize(
    ("term", "layer", "shape"),
    [
        (wv.linear("4 -> 5"), torch.nn.Linear(4, 5), (4,)),
        (wv.linear("b d -> b d", d=4), torch.nn.Linear(4, 4), (3, 4)),
        (wv.layer_norm("b [3 4]"), torch.nn.LayerNorm((3, 4)), (2, 3, 4)),
        (wv.rms_norm("b [4]"), torch.nn.RMSNorm(4, eps=1e-6), (2, 4)),
        (
            wv.conv(
                "b 4 [h w] -> 6", kernel=(3, 2), stride=(2, 1), padding=2, dilation=2, groups=2
            ),
            torch.nn.Conv2d(4, 6, (3, 2), (2, 1), 2, 2, 2),
            (2, 4, 5, 6),
        ),
    ],
)
def test_layer_takes_the_weights_of_its_torch_twin(term, layer, shape):
    module, layer, x = wv.compile(term).double(), layer.double(), draw(*shape)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    module.load_state_dict(layer.state_dict())
    torch.testing.assert_close(module(x), layer(x))


@pytest.mark.parametrize(
    ("result", "function"),
    [
        ("b n d", lambda x: (2 - x).exp() * x[:, :1] / x.abs().sum(-1, keepdim=True)),
        ("b n n", lambda x: (x @ x.transpose(1, 2)).softmax(-1)),
        ("n ((d + 1)//2) 1", lambda x: x[-1, :, ::2, None]),
        ("b (n - 1) d", lambda x: x[:, 1:] - x[:, :-1]),
        ("bool b n d", lambda x: (x > 0) & ~(x >= 1) | (x < -1)),
        ("b d", lambda x: x.clamp(-0.5, 0.5).mean(1) ** 2),
    ],
)
def test_a_traced_function_means_what_it_does_to_tensors(result, function):
    torch.testing.assert_close(run(wv.term(f"b n d -> {result}")(function), X), function(X))


def test_mask_and_where():
    @wv.term("q k -> q k")
    def banded(x, *, q, k):
        return wv.where(
            wv.mask("i j", "j <= i and i//2 == j//2 or j == w", i=q, j=k, w=k - 1), x, -math.inf
        )

    keep = [[j <= i and i // 2 == j // 2 or j == 4 for j in range(5)] for i in range(4)]
    assert torch.equal(run(banded, M), M.masked_fill(~torch.tensor(keep), -math.inf))


def test_a_weight_applied_once_is_shared_and_each_use_of_a_layer_is_fresh():
    layer = wv.linear("3 -> 3", bias=False)

    @wv.term("3 -> 3")
    def net(x):
        gain = wv.weight("3", name="gain")()
        return layer(layer(x * gain)) * gain

    assert list(wv.compile(net).state_dict()) == ["gain", "weight_1", "weight_2"]


def test_repeat_has_weights_for_each_repetition_and_a_lift_shares_them():
    term = "b" >> wv.linear("2 -> 2", bias=False).repeat(3).block("stack")
    module, x = wv.compile(term).double(), draw(5, 2)
    a, b, c = (module.state_dict()[f"stack.{i}.weight"] for i in range(3))
    torch.testing.assert_close(module(x), x @ a.T @ b.T @ c.T)
    torch.testing.assert_close(run(term.expose_weights(), torch.stack([a, b, c]), x), module(x))


def test_exposed_noise_is_an_input():
    keep = torch.tensor([True, False, True, True, False])
    assert torch.equal(run(("n" >> wv.dropout(0.75)).expose_noise(), M[0], keep), 4 * M[0] * keep)
    weights, u = torch.tensor([1.0, 0, 3]).double(), torch.tensor([0.0, 0.24, 0.25, 0.99]).double()
    assert run(wv.categorical("b [v]").expose_noise(), weights.expand(4, 3), u).tolist() == [
        0,
        0,
        2,
        2,
    ]
