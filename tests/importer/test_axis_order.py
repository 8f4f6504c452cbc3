"""Right ways to regroup axes raise no silent finding, and scrambling ones do. So too in einops."""

import einops
import pytest
import torch
from einops.layers.torch import EinMix, Rearrange, Reduce
from torch.nn import functional

import weaves as wv
from weaves.importer.checking import unconfirmed
from weaves.importer.program import Program


def verdict(function, signatures, output=None, assume=()):
    inputs = {f"x{i}": text for i, text in enumerate(signatures.split(", "))}
    report = unconfirmed(Program.of(function, inputs, output, assume))[1]
    return {fault.rule for fault in report.counterexamples} or report.verdict


def heads(x):
    b, n, width = x.shape
    split = x.view(b, n, 4, width // 4).transpose(1, 2)
    return x + split.transpose(1, 2).reshape(b, n, width)


def heads_in_the_batch(x):
    b, n, h, d = x.shape
    folded = x.transpose(1, 2).reshape(b * h, n, d)
    return (folded @ folded.mT @ folded).view(b, h, n, d).transpose(1, 2).flatten(2)


def packed_projections(x):
    b, n, _ = x.shape
    q, k, v = x.reshape(b, n, 3, 2, -1).permute(2, 0, 3, 1, 4)
    return (q @ k.mT @ v).transpose(1, 2).reshape(b, n, -1)


def channel_shuffle(x):
    b, c, h, w = x.shape
    return x + x.view(b, 2, c // 2, h, w).transpose(1, 2).reshape(b, c, h, w)


def pixel_shuffle(x):
    b, c, h, w = x.shape
    spread = x.view(b, c // 4, 2, 2, h, w).permute(0, 1, 4, 2, 5, 3)
    return spread.reshape(b, c // 4, 2 * h, 2 * w) + functional.pixel_shuffle(x, 2)


def patches(x):
    b, c, h, w = x.shape
    tiles = x.view(b, c, h // 2, 2, w // 2, 2).permute(0, 2, 4, 3, 5, 1).reshape(b, -1, 4 * c)
    back = tiles.view(b, h // 2, w // 2, 2, 2, c).permute(0, 5, 1, 3, 2, 4)
    return x + back.reshape(b, c, h, w)


def shifted_windows(x):
    b, h, w, c = x.shape
    rolled = x.roll((-1, -1), (1, 2)).view(b, h // 4, 4, w // 4, 4, c)
    windows = rolled.transpose(2, 3).reshape(-1, 16, c).softmax(1)
    back = windows.view(b, h // 4, w // 4, 4, 4, -1).transpose(2, 3).reshape(b, h, w, -1)
    return x + back.roll((1, 1), (1, 2))


def tokens_and_back(x):
    b, c, h, w = x.shape
    return x + x.flatten(2).transpose(1, 2).softmax(-1).transpose(1, 2).reshape(b, c, h, w)


def shared_keys(q, k):
    b, g, n, d = k.shape
    return q + k[:, :, None].expand(b, g, q.shape[1] // g, n, d).reshape(b, -1, n, d)


def anchors(x):
    b, _, h, w = x.shape
    return x.view(b, 3, -1, h, w).permute(0, 3, 4, 1, 2).reshape(b, h * w * 3, -1)


def beams(x, scores):
    return x.repeat_interleave(scores.shape[1], 0) * scores.reshape(-1, 1)


RIGHT = [
    (heads, "b n d", "b n d", ["d % 4 == 0"]),
    (heads_in_the_batch, "b n h d", "b n (h d)", []),
    (packed_projections, "b n (3 2 d)", "b n (2 d)", []),
    (channel_shuffle, "b c h w", "b c h w", ["c % 2 == 0"]),
    (lambda x: x.view(2, -1).t().flatten(), "(2 c)", "(c 2)", []),
    (lambda x: x.view(2, -1, x.shape[1], 2, 3), "(2*n) n 6", None, []),
    (pixel_shuffle, "b (c 4) h w", "b c (h 2) (w 2)", []),
    (patches, "b c (h 2) (w 2)", "b c (h 2) (w 2)", []),
    (patches, "b c h w", "b c h w", ["h % 2 == 0", "w % 2 == 0"]),
    (shifted_windows, "b (h 4) (w 4) c", "b (h 4) (w 4) c", []),
    (shifted_windows, "b h w c", "b h w c", ["h % 4 == 0", "w % 4 == 0"]),
    (tokens_and_back, "b c h w", "b c h w", []),
    (shared_keys, "b (g r) n d, b g n d", "b (g r) n d", []),
    (anchors, "b (3 k) h w", "b (h w 3) k", []),
    (beams, "b d, b k", "(b k) d", []),
    (lambda x, y: x.flatten() + y.repeat(x.shape[0]), "b n, n", "(b n)", []),
    (lambda x: functional.pixel_unshuffle(x, 2), "b c (h 2) (w 2)", "b (c 2 2) h w", []),
    (lambda x: functional.unfold(x, 1).view(x.shape), "b c h w", "b c h w", []),
    (lambda x: x.reshape(-1, x.shape[-1]), "... d", "n d", []),
    (lambda x: torch.cat([x[..., 1:], x[..., :1]], -1).mT, "... n d", "... d n", []),
]


@pytest.mark.parametrize(("function", "inputs", "output", "assume"), RIGHT)
def test_right_regroupings_are_verified(function, inputs, output, assume):
    assert verdict(function, inputs, output, assume) == "verified"


SCRAMBLING = [
    (lambda x: x.view(x.shape[0], 4, x.shape[1], -1), "b n 32", None),
    (lambda x: x.reshape(x.shape[0], x.shape[2], -1), "b h n d", None),
    (lambda x: x.view(x.shape[0], -1, x.shape[1]), "b c h w", None),
    (lambda x: x.reshape(x.shape[::-1]), "m n", None),
    (lambda x: x.flatten(0, 1).view(x.shape[1], x.shape[0], -1), "b n d", None),
    (lambda x: x.flatten(0, 1).unflatten(0, (-1, x.shape[0])), "b n d", None),
    (lambda x: x.t().flatten() + x.flatten(), "m n", None),
    (lambda x: x.transpose(1, 2).flatten(1), "b h d", "b (h d)"),
    (lambda x, y: x.flatten() + y.repeat(x.shape[1]), "b n, b", None),
    (lambda x, y: x.flatten() + y.repeat_interleave(x.shape[0]), "b n, n", None),
    (lambda x: x.view(2, 3, -1, 2, 3), "6 h w 6", "2 3 (w h) 2 3"),
    (lambda x: x.tile(2).view(-1, 2), "n", None),
    (lambda x: x.repeat(2, 1) + x.repeat_interleave(2, 0), "n d", None),
    (lambda x: einops.rearrange(x, "b h d -> b (d h)"), "b h d", "b (h d)"),
    (lambda x: einops.rearrange(x, "b (d h) -> b h d", h=4), "b (4 d)", None),
    (lambda x: einops.repeat(x, "g d -> (r g) d", r=2), "g d", "(g 2) d"),
]


@pytest.mark.parametrize(("function", "inputs", "output"), SCRAMBLING)
def test_scrambles_are_found(function, inputs, output):
    assert verdict(function, inputs, output) == {"W-ORDER"}


@pytest.mark.parametrize(
    "column",
    [
        lambda x: x[:, 0, None],
        lambda x: x[..., 0][:, None],
        lambda x: x[0:, None, -1],
        lambda x: x[:, 0, None][:, :],
        lambda x: x[:, 0].unsqueeze(1).exp(),
        lambda x: x[:, 0].view(-1, 1),
        lambda x: x[torch.arange(x.shape[0]), None, 0],
    ],
)
def test_an_inserted_unit_axis_makes_an_outer_broadcast_deliberate(column):
    assert verdict(lambda x, y: (column(x) - y).mean(), "n d, n") == "verified"


@pytest.mark.parametrize(
    "column", [lambda x: x[:, :1], lambda x: x[:, [0]], lambda x: x[:, None, :1].flatten(0, 1)]
)
def test_any_other_unit_axis_does_not(column):
    assert verdict(lambda x, y: (column(x) - y).mean(), "n d, n") == {"W-OUTER"}


def packing(x, y):
    packed, shapes = einops.pack([x, y], "b * d")
    return einops.unpack(packed.cumsum(1), shapes, "b * d")


def window_attention(x):
    sides = {"i": x.shape[1] // 2, "j": x.shape[2] // 2}
    windows = einops.rearrange(x, "b (i p) (j q) c -> (b i j) (p q) c", p=2, q=2)
    mixed = einops.einsum(windows, windows, windows, "w n c, w m c, w m e -> w n e")
    return einops.rearrange(mixed, "(b i j) (p q) c -> b (i p) (j q) c", p=2, **sides)


EINOPS = [
    (lambda x: einops.rearrange(x, "b n (h d) -> b h n d", h=2), "b n (2 d)", "b 2 n d"),
    (lambda x: einops.rearrange(x, "... h d -> ... (d h) 1"), "b n h d", "b n (d h) 1"),
    (lambda x, y: einops.rearrange([x, y], "k n d -> n (k d)"), "n d, n d", "n (2 d)"),
    (lambda x: einops.reduce(x, "b (n 2) d -> d b n", "max"), "b (n 2) d", "d b n"),
    (lambda x: einops.reduce(x, "b n d -> b () d", "mean"), "b n d", "b 1 d"),
    (lambda x, y: einops.repeat(x, "n -> b (n 2)", b=y.shape[0]), "n, b", "b (n 2)"),
    (lambda x: einops.repeat(x, "n d -> n k d", **einops.parse_shape(x, "k _")), "n d", "n n d"),
    (packing, "b h w d, b d", "b h w d, b d"),
    (window_attention, "b (h 2) (w 2) c", "b (h 2) (w 2) c"),
    (Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=2, q=2), "b c (h 2) (w 2)", "b (h w) (4 c)"),
    (Reduce("b c h w -> b c", "sum"), "b c h w", "b c"),
    (EinMix("b n c -> b e n", weight_shape="c e", bias_shape="e", c=4, e=3), "b n 4", "b 3 n"),
]


@pytest.mark.parametrize(("function", "signatures", "output"), EINOPS)
def test_einops_is_verified_and_computed(function, signatures, output):
    assert verdict(function, signatures, output) == "verified"
    inputs = {f"x{i}": text for i, text in enumerate(signatures.split(", "))}
    program = Program.of(function, inputs)
    sizes = dict(zip(program.assumptions.names.free, (2, 3, 5, 7)))
    tensors = [
        torch.randn([axis.size.evaluate(sizes) for axis in array.shape])
        for array in program.inputs.values()
    ]
    module = wv.compile(wv.from_torch(function, inputs))
    torch.testing.assert_close(module(*tensors), function(*tensors))


def test_a_refusal_inside_einops_is_a_failure():
    def split(x):
        return einops.rearrange(x, "b (h d) -> b h d", h=4)

    assert verdict(split, "b c") == {"W-TORCH"}
    assert verdict(split, "b c", assume=["c % 4 == 0"]) == "verified"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[0],
        lambda x: x[..., 0, :],
        lambda x: x.squeeze(),
        lambda x: x.transpose(0, -1),
        lambda x: torch.cat([x, x]),
        lambda x: functional.pad(x, (1, 1, 1, 1)),
        lambda x: x[x > 0],
    ],
)
def test_what_depends_on_an_unknown_rank_or_on_data_is_unknown(function):
    assert verdict(function, "... d") == "unknown"
