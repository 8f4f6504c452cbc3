"""PyTorch's own kernels are reached, give its results, and are left when they would be wrong."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional

import weaves as wv
from tests.runtime.helpers import reals, same, shares_storage, traced

SDPA = "scaled_dot_product_attention"


def agree(term, reference, x, *assume):
    """Load `reference`'s weights, compare results and gradients, and give the calls made."""
    module, x = wv.compile(term, assume=assume).double(), x.requires_grad_()
    for weight in reference.double().parameters():
        nn.init.normal_(weight)
    module.load_state_dict(reference.state_dict())
    (actual, calls), expected = traced(module, x), reference(x)
    same(actual, expected)
    pairs = ((actual, module), (expected, reference))
    same(*(torch.autograd.grad(y.sin().sum(), [x, *m.parameters()]) for y, m in pairs))
    return calls


def test_a_lifted_linear_is_one_call_on_the_weight_itself():
    calls = agree("b n" >> wv.linear("5 -> 3"), nn.Linear(5, 3), reals(2, 4, 5))
    assert calls.names.count("linear") == 1 and not {"add", "expand"} & set(calls.names)
    assert isinstance(calls.arguments["linear"][0][1], nn.Parameter)


def test_a_residual_is_not_taken_for_a_bias():
    layer = wv.linear("3 -> 3", bias=False)
    module, x = wv.compile(wv.term("n 3 -> n 3")(lambda x: layer(x) + x)).double(), reals(3, 3)
    same(module(x), x @ module.weight.T + x)


def test_a_lifted_embedding_is_one_call():
    module, ids = wv.compile("b n" >> wv.embedding(v=7, d=3)), torch.tensor([[1, 6], [0, 1]])
    y, calls = traced(module, ids)
    same(y, module.weight[ids])
    assert shares_storage(calls.arguments["embedding"][0][1], module.weight)


def test_what_is_constant_along_a_lift_is_computed_once():
    @wv.term("q k -> q")
    def weighted(x, *, q, k):
        table = wv.weight("q k", q=q, k=k)().exp()
        return (wv.where(wv.mask("q k", "k != q", q=q, k=k), table, 0) * x[0, 0]).sum(1)

    module = wv.compile("b" >> weighted.configure(q=9, k=9))
    calls = traced(module, torch.ones(50, 9, 9))[1]
    assert calls.arguments["exp"][0][0].numel() == calls.arguments["where"][0][0].numel() == 81


@pytest.mark.parametrize(
    ("term", "reference", "kernel"),
    [
        (wv.layer_norm("b n [d]", d=5), nn.LayerNorm(5), "layer_norm"),
        (wv.layer_norm("b [n d]", n=4, d=5), nn.LayerNorm((4, 5)), "layer_norm"),
        (wv.rms_norm("b n [d]", d=5, epsilon=1e-3), nn.RMSNorm(5, 1e-3), "rms_norm"),
    ],
)
def test_norms_take_their_weights(term, reference, kernel):
    names = agree(term, reference, reals(2, 4, 5)).names
    assert kernel in names and not {"mul", "add"} & set(names)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"stride": 2, "padding": 1}, {"dilation": 2, "padding": 3}, {"groups": 2, "padding": 1}],
    ids=str,
)
def test_convolution(rank, options):
    axes = "hwt"[:rank]
    term = wv.conv(f"b c [{' '.join(axes)}] -> f", kernel=3, c=4, f=6, **options)
    reference = getattr(nn, f"Conv{rank}d")(4, 6, 3, **options)
    calls = agree(term, reference, reals(2, 4, *(6, 5, 4)[:rank]), *(f"{a} >= 3" for a in axes))
    assert f"conv{rank}d" in calls.names and not {"pad", "unfold"} & set(calls.names)
    assert "groups" in options or "add" not in calls.names


def test_convolution_with_sizes_that_are_only_assumed():
    term = wv.conv("c n -> f", kernel="k", stride="s", padding="p", groups="g")
    sizes = "c == 4", "f == 6", "k == 3", "s == 2", "p == 1", "g == 2"
    assert "conv1d" in agree(term, nn.Conv1d(4, 6, 3, 2, 1, groups=2), reals(4, 7), *sizes).names


def test_a_window_and_an_einsum_are_a_convolution():
    window = wv.reindex("n c -> o k c", n="o + k - 2", fill=0).configure(o="n", k=3)
    x, w = reals(6, 2), reals(3, 2, 4)
    y, calls = traced(wv.compile(window @ wv.einsum("o k c, k c f -> o f")), x, w)
    same(y, functional.conv1d(functional.pad(x.T, (2, 0)), w.permute(2, 1, 0)).T)
    assert "conv1d" in calls.names


@pytest.mark.parametrize(("n", "s", "fused"), [(7, 2, True), (2, 1, False), (7, 0, False)])
def test_sizes_that_the_kernel_refuses_take_the_plain_path(n, s, fused):
    window = wv.reindex("n -> o k", n="s*o + k", fill=5).configure(o="n - 2", k=3)
    module = wv.compile(window @ wv.einsum("o k, k -> o"), assume=["s >= 0", "n >= 2"])
    x, w = reals(n), reals(3)
    y, calls = traced(module, x, w, s=s)
    padded = functional.pad(x, (0, 9), value=5)
    same(y, padded[s * torch.arange(n - 2)[:, None] + torch.arange(3)] @ w)
    assert ("conv1d" in calls.names) == fused


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    ("fold", "options"),
    [
        ("max", {"stride": 2, "padding": 1}),
        ("max", {"stride": 1, "dilation": 2}),
        ("mean", {"stride": 2, "padding": 1}),
        ("mean", {}),
    ],
    ids=str,
)
def test_pooling(rank, fold, options):
    axes, kind = "hwt"[:rank], "Max" if fold == "max" else "Avg"
    term = wv.pool(f"b c [{' '.join(axes)}]", fold, kernel=3, **options)
    reference = getattr(nn, f"{kind}Pool{rank}d")(3, **options)
    calls = agree(term, reference, reals(2, 3, *(7, 6, 5)[:rank]), *(f"{a} >= 5" for a in axes))
    assert any(name.startswith(f"{kind.lower()}_pool") for name in calls.names)


def attention(change, after=lambda p: p):
    @wv.term("b h q d, b h k d, b h k v, bool b k, q k -> b h q v")
    def attend(queries, keys, values, keep, bias, *, q, k):
        scores = queries @ keys.transpose(-1, -2)
        causal = wv.mask("q k", "k <= q", q=q, k=k)()
        return (
            after(change(wv.where, scores, causal, keep[:, None, None, :], bias).softmax(-1))
            @ values
        )

    return attend


INF = math.inf
CHANGES = {
    "bare": (lambda where, s, causal, keep, bias: s, False),
    "scaled": (lambda where, s, causal, keep, bias: 0.25 * s / 3.0, False),
    "negated": (lambda where, s, causal, keep, bias: where(causal, s * -2.0, -INF), True),
    "computed scale": (lambda where, s, causal, keep, bias: s / bias[0, 0].exp(), False),
    "causal": (lambda where, s, causal, keep, bias: where(causal, s / 2.0, -INF), True),
    "inverted": (lambda where, s, causal, keep, bias: where(~causal, -INF, s), True),
    "added causal": (lambda where, s, causal, keep, bias: s + where(causal, 0.0, -INF), True),
    "padding": (lambda where, s, causal, keep, bias: where(keep, s, -INF), False),
    "bias": (lambda where, s, causal, keep, bias: s + bias, False),
    "several": (lambda where, s, causal, keep, bias: where(keep & causal, s + bias, -INF), False),
}


def attention_inputs(q=3, k=5):
    keep = torch.tensor([[True, False, True, True, False], [True, True, False, True, True]])
    return reals(2, 3, q, 4), reals(2, 3, k, 4), reals(2, 3, k, 6), keep[:, :k], reals(q, k)


def by_hand(change, q, k, v, keep, bias):
    causal = torch.ones(bias.shape, dtype=torch.bool).tril()
    return change(torch.where, q @ k.mT, causal, keep[:, None, None], bias).softmax(-1) @ v


@pytest.mark.parametrize(("q", "k"), [(3, 5), (5, 2), (1, 1)])
@pytest.mark.parametrize(("change", "causal"), CHANGES.values(), ids=CHANGES)
def test_attention(change, causal, q, k):
    inputs = attention_inputs(q, k)
    y, calls = traced(wv.compile(attention(change)), *inputs)
    same(y, by_hand(change, *inputs))
    assert calls.arguments[SDPA][1]["is_causal"] == causal
    assert "softmax" not in calls.names and (not causal or "arange" not in calls.names)


@pytest.mark.parametrize("condition", ["k <= q + 1", "q <= k + 4", "k <= 2*q"])
def test_a_mask_that_is_nearly_causal_is_passed_whole(condition):
    @wv.term("q d, k d -> q d")
    def attend(x, y, *, q, k):
        return (
            wv.where(wv.mask("q k", condition, q=q, k=k), x @ y.transpose(0, 1), -INF).softmax() @ y
        )

    x, y = reals(6, 2), reals(4, 2)
    keep = eval(condition, {"q": torch.arange(6)[:, None], "k": torch.arange(4)})
    actual, calls = traced(wv.compile("b" >> attend), x[None], y[None])
    same(actual[0], torch.where(keep, x @ y.T, -INF).softmax(-1) @ y)
    assert calls.arguments[SDPA][0][3].shape == (1, 1, 6, 4)


@pytest.mark.parametrize(
    "change",
    [
        lambda where, s, causal, keep, bias: where(causal, s, -9.0),
        lambda where, s, causal, keep, bias: s * bias,
        lambda where, s, causal, keep, bias: (s + bias) * 2.0,
        lambda where, s, causal, keep, bias: 2.0 / s,
    ],
)
def test_what_only_looks_like_attention_is_left_plain(change):
    y, calls = traced(wv.compile(attention(change)), *attention_inputs())
    same(y, by_hand(change, *attention_inputs()))
    assert SDPA not in calls.names


def test_attention_whose_weights_are_used_elsewhere_is_left_plain():
    @wv.term("q d, k d -> q d, q k")
    def attend(x, y):
        weights = (x @ y.transpose(0, 1)).softmax()
        return weights @ y, weights

    x, y = reals(3, 2), reals(4, 2)
    actual, calls = traced(wv.compile(attend), x, y)
    same(actual, ((x @ y.T).softmax(-1) @ y, (x @ y.T).softmax(-1)))
    assert SDPA not in calls.names


def test_attention_with_dropout_is_fused_in_eval_mode_only():
    module = wv.compile(attention(CHANGES["causal"][0], wv.dropout(1)))
    y, calls = traced(module, *attention_inputs())
    assert SDPA not in calls.names and not y.any()
    y, calls = traced(module.eval(), *attention_inputs())
    assert SDPA in calls.names
    same(y, by_hand(CHANGES["causal"][0], *attention_inputs()))


def test_grouped_queries_and_no_keys():
    scores, mix = wv.einsum("h g q d, h k d -> h g q k"), wv.einsum("h g q k, h k v -> h g q v")
    module = wv.compile(scores @ wv.softmax("h g q [k]") @ mix, assume=["k >= 0"])
    for count in (5, 0):
        q, k, v = reals(2, 3, 4, 6), reals(2, count, 6), reals(2, count, 7)
        y, calls = traced(module, q, k, v)
        same(y, (q @ k[:, None].mT).softmax(-1) @ v[:, None])
        assert (SDPA in calls.names) == bool(count)


def test_attention_reaches_the_flash_kernel():
    module = wv.compile(attention(CHANGES["causal"][0]))
    q, k, _, keep, bias = attention_inputs()
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
        same(module(q, k, k, keep, bias), by_hand(CHANGES["causal"][0], q, k, k, keep, bias))
