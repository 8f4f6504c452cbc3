"""Strided convolutions of one tap on a few channels, whose oneDNN kernel overruns its memory."""

import pytest
import torch
import torch.nn.functional as F  # noqa: N812

import weaves as wv


def trains_right(spatial, channels, padding=0):
    axes = " ".join("dhw"[: len(spatial)])
    layer = wv.conv(f"b c [{axes}] -> f", kernel=1, stride=2, padding=padding, c=channels, f=8)
    module = wv.compile(layer)
    x = torch.randn(3, *spatial, channels).movedim(-1, 1).requires_grad_()
    leaves = x, *module.parameters()
    weight, bias = (leaf.double() for leaf in leaves[1:])  # oneDNN has no float64
    kernel = getattr(F, f"conv{len(spatial)}d")
    results = module(x), kernel(x.double(), weight, bias, 2, padding).float()
    got, expected = ((y, torch.autograd.grad(y.sin().sum(), leaves)) for y in results)
    torch.testing.assert_close(got, expected, atol=1e-3, rtol=1e-3)


def test_channels_last_inputs_give_the_right_gradients(python):
    """In a process of its own, which the fault would end."""
    code = f"""
from {__name__} import torch, trains_right
torch.manual_seed(0)
for spatial in (40,), (8, 10), (4, 8, 10):
    for channels in 2, 3, 4, 7, 15, 16:
        trains_right(spatial, channels)
        trains_right(spatial, channels, padding=1)
"""
    done = python("-c", code)
    assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize("padding", [0, 1, 2])
@pytest.mark.parametrize("spatial", [(1,), (7,), (1, 6), (5, 2, 4)])
def test_every_window_is_kept(spatial, padding):
    torch.manual_seed(0)
    trains_right(spatial, 1, padding)
