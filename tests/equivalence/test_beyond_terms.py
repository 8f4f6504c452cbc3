"""Programs whose terms are equal, or are not, for a reason that lies outside the terms."""

import gc
import os
import random
import time
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn

import weaves as wv

VECTOR = {"x": "n"}


@dataclass
class Named:
    b: torch.Tensor
    a: torch.Tensor


def keyed(x):
    return {"a": x, "b": x.sum()}


def test_outputs_pair_by_their_keys():
    for same in (lambda x: {"b": x.sum(), "a": x}, lambda x: Named(x.sum(), x)):
        report = wv.equivalent(keyed, same, inputs=VECTOR)
        assert report.verdict == "verified", report.render()
        assert "outputs pair by their keys" in report.assumptions
    report = wv.equivalent(keyed, lambda x: (x, x.sum()), inputs=VECTOR)
    assert report.verdict == "verified" and "outputs pair in order" in report.assumptions


def test_three_keys_are_put_in_the_left_sides_order():
    def left(x):
        return {"a": x, "b": 2 * x, "c": 3 * x}

    assert wv.equivalent(left, lambda x: {"b": 2 * x, "c": 3 * x, "a": x}, inputs=VECTOR)
    report = wv.equivalent(left, lambda x: {"b": x, "c": 2 * x, "a": 3 * x}, inputs=VECTOR)
    (found,) = report.counterexamples
    (x,) = found.inputs["x"]
    assert (found.output, found.left, found.right) == (0, x, 3 * x)


def test_other_keys_are_a_difference():
    report = wv.equivalent(keyed, lambda x: {"a": x, "c": x.sum()}, inputs=VECTOR)
    (found,) = report.counterexamples
    assert (found.kind, found.right) == ("shape", "returns tensors at ['a'], ['c']")


def test_an_order_of_keys_that_varies_is_not_verified():
    def right(x):
        return {"a": x, "b": -x} if x.shape[0] == 1 else {"b": x, "a": -x}

    assert not wv.equivalent(lambda x: {"a": x, "b": -x}, right, inputs=VECTOR)


AFTER_UNDEFINED = {
    "a comparison turned round": (lambda x: x.sqrt() >= 1, lambda x: ~(x.sqrt() < 1)),
    "times zero": (lambda x: x.log() * 0 == 0, lambda x: torch.ones_like(x, dtype=torch.bool)),
    "the stand-in": (lambda x: (x / x).nan_to_num(0.0), lambda x: (x / x).nan_to_num(1.0)),
}


@pytest.mark.parametrize("name", AFTER_UNDEFINED)
def test_numbers_that_pytorch_makes_of_a_nan_are_compared(name):
    left, right = AFTER_UNDEFINED[name]
    (found,) = wv.equivalent(left, right, inputs=VECTOR).counterexamples
    x = torch.tensor(found.inputs["x"])
    assert left(x)[found.coordinate] == found.left != found.right == right(x)[found.coordinate]


def reseeded(x):
    torch.manual_seed(0)
    return F.dropout(x, 0.001)


def by_own_generator(x):
    return x + 1e-6 * torch.randn(x.shape, generator=torch.Generator().manual_seed(0))


def rarely_doubling(draw):
    return lambda x: 2 * x if draw() < 1e-9 else x, lambda x: x


KEPT = random.Random(0)
OTHER_DRAWS = {
    "a new one of Python's": rarely_doubling(lambda: random.Random().random()),
    "a kept one of Python's": rarely_doubling(KEPT.random),
    "that, called natively": rarely_doubling(partial(KEPT.random)),
    "a new one of NumPy's": rarely_doubling(lambda: np.random.default_rng().random()),
    "a kept one of NumPy's": rarely_doubling(np.random.default_rng(0).random),
    "NumPy's older kind": rarely_doubling(np.random.RandomState(0).rand),
    "the system's": rarely_doubling(lambda: int.from_bytes(os.urandom(8))),
    "the clock": rarely_doubling(lambda: time.time()),
    "Python's": (lambda x: 2 * x if random.random() < 1e-3 else x, lambda x: x),
    "NumPy's, when long": (
        lambda x: 2 * x if x.shape[0] > 100 and np.random.rand() < 1e-3 else x,
        lambda x: x,
    ),
    "a seed": (reseeded, lambda x: F.dropout(x, 0.001)),
    "its own": (by_own_generator, lambda x: x + 1e-6 * torch.randn(x.shape)),
}


@pytest.mark.parametrize("name", OTHER_DRAWS)
def test_draws_that_a_term_does_not_have_stop_a_proof(name, monkeypatch):
    monkeypatch.setattr("weaves.comparison.search._BUDGET", 2_000)
    before = random.getstate()
    report = wv.equivalent(*OTHER_DRAWS[name], inputs=VECTOR)
    assert not report and not report.proved_at, report.render()
    assert random.getstate() == before


def test_code_with_a_coin_of_its_own_is_not_refuted_against_itself():
    coin = random.Random(0)

    def tossing(x):
        return (x, 1) if coin.random() < 0.5 else (2 * x, x, 2)

    assert wv.equivalent(tossing, tossing, inputs=VECTOR).verdict == "unknown"


def test_a_generator_in_a_module_that_is_loaded_late_is_seen(tmp_path, monkeypatch):
    (tmp_path / "late_dice.py").write_text("import numpy\nrng = numpy.random.default_rng(0)")
    monkeypatch.syspath_prepend(tmp_path)
    pair = rarely_doubling(lambda: __import__("late_dice").rng.random())
    assert wv.equivalent(*pair, inputs=VECTOR).verdict == "unknown"


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "Philox", "SFC64", "MT19937"])
def test_a_generator_that_is_hidden_deep_is_seen(kind, monkeypatch):
    monkeypatch.setattr("weaves.comparison.search._BUDGET", 2_000)
    hidden = [[np.random.Generator(getattr(np.random, kind)(0))]]
    pair = rarely_doubling(lambda: hidden[0][0].random())
    assert wv.equivalent(*pair, inputs=VECTOR).verdict == "unknown"


def test_a_generator_that_is_frozen_is_seen(monkeypatch):
    monkeypatch.setattr("weaves.comparison.search._BUDGET", 2_000)
    hidden = np.array([np.random.default_rng(0)])
    gc.freeze()
    pair = rarely_doubling(lambda: hidden[0].random())
    assert wv.equivalent(*pair, inputs=VECTOR).verdict == "unknown"


def test_a_generator_that_is_not_used_stops_no_proof():
    idle = random.Random(), np.random.default_rng()
    assert wv.equivalent(lambda x: x * len(idle), lambda x: x + x, inputs=VECTOR)


EXTRAS = {
    "numbers": ("refuted", lambda x: (x, 1), lambda x: (x, 2)),
    "floats": ("refuted", lambda x: (x, 0.5), lambda x: (x, 0.25)),
    "texts": ("refuted", lambda x: {"y": x, "by": "sum"}, lambda x: {"by": "mean", "y": x}),
    "one more": ("refuted", lambda x: (x, None), lambda x: x),
    "their place": ("refuted", lambda x: (x, None), lambda x: (None, x)),
    "shapes": ("refuted", lambda x: (x, x.shape), lambda x: (x, x[1:].shape)),
    "one path's": ("refuted", lambda x: (x, x.shape[0] == 77), lambda x: (x, False)),
    "rounding": ("unknown", lambda x: (x, 0.1 + 0.2), lambda x: (x, 0.3)),
    "a rare value": ("unknown", lambda x: (x, bool(x.sum() == 3**30)), lambda x: (x, False)),
    "objects": (
        "unknown",
        lambda x: (x, SimpleNamespace(y=x)),
        lambda x: (x, SimpleNamespace(y=-x)),
    ),
    "items": ("unknown", lambda x: (x, x.sum().item()), lambda x: (x, x.flip(0).sum().item())),
    "printed": ("unknown", lambda x: (x, f"{x.exp()}"), lambda x: (x, f"{x.exp().flip(0)}")),
    "a term has none": ("unknown", lambda x: (x, 1), wv.identity("n")),
    "equal": ("verified", lambda x: (x, 1, None, "a", 0.5), lambda x: [x + 0, 1, None, "a", 0.5]),
    "equal by key": ("verified", lambda x: {"y": x, "k": 1}, lambda x: {"k": 1, "y": x}),
    "equal sizes": ("verified", lambda x: (x, 2 * x.numel()), lambda x: (x, x.repeat(2).shape[0])),
    "equal on each path": (
        "verified",
        lambda x: (x, x.shape[0] > 3),
        lambda x: (x, not x.shape[0] <= 3),
    ),
}


@pytest.mark.parametrize("name", EXTRAS)
def test_results_that_are_not_tensors_count(name, monkeypatch):
    verdict, left, right = EXTRAS[name]
    if verdict == "unknown":
        monkeypatch.setattr("weaves.comparison.search._BUDGET", 2_000)
    report = wv.equivalent(left, right, inputs=VECTOR)
    assert report.verdict == verdict and not report.proved_at, report.render()
    for found in report.counterexamples:
        x = torch.tensor(found.inputs["x"])
        assert repr(left(x)) != repr(right(x))


def frozen(diagonal):
    class Frozen(nn.Module):
        def __init__(self):
            super().__init__()
            self.mask = nn.Parameter(torch.ones(4, 4).tril(diagonal), requires_grad=False)

        def forward(self, x):
            return x @ self.mask

    return Frozen


def test_a_class_keeps_the_values_of_frozen_parameters():
    assert wv.equivalent(frozen(0), frozen(0), inputs={"x": "n 4"}).verdict == "verified"
    assert wv.equivalent(frozen(0), frozen(1), inputs={"x": "n 4"}).verdict == "refuted"


def test_what_pytorch_leaves_open_is_listed():
    def listed(word, left, right):
        report = wv.equivalent(left, right, inputs=VECTOR)
        assert report.verdict == "verified", report.render()
        return any(word in line for line in report.assumptions)

    assert listed("`empty`", lambda x: torch.empty_like(x), lambda x: torch.zeros_like(x))
    assert listed("top-k", lambda x: x.argsort(), lambda x: x.argsort(stable=True))
    assert not any(listed(word, lambda x: x, lambda x: x + 0) for word in ("`empty`", "top-k"))


def test_narrower_integers_are_listed():
    wide, narrow = wv.term("int n -> int n"), wv.term("int<5> n -> int n")
    report = wv.equivalent(wide(lambda x: x), narrow(lambda x: x % 5))
    assert "input 0 is both `int` and `int<5>`, to fit both sides" in report.assumptions
    assert wv.equivalent(wide(lambda x: x), wide(lambda x: x % 5)).verdict == "refuted"


def test_a_clock_that_the_collector_reads_is_not_the_codes():
    def stopwatch(*_):
        time.perf_counter()

    gc.callbacks.append(stopwatch)
    try:
        assert wv.equivalent(lambda x: 2 * x, lambda x: x + x, inputs=VECTOR)
    finally:
        gc.callbacks.remove(stopwatch)
