"""Work grows in step with the layers. It is counted in lines of Python run, and never timed."""

import gc
import sys
from functools import partial

import pytest

import weaves as wv
from benchmarks import scaling


def work(stage):
    count = 0

    def counting(frame, event, argument):
        nonlocal count
        count += 1
        return counting

    before = sys.gettrace()
    sys.settrace(counting)
    try:
        stage()
    finally:
        sys.settrace(before)
    return count


def assert_linear(stages, many):
    """The later layers cost no more each than the earlier. Differences leave out fixed costs."""
    for stage in stages(2).values():  # imports and caches
        stage()
    counts = 4, 8, many
    low, middle, high = ({name: work(each) for name, each in stages(n).items()} for n in counts)
    for name in low:
        early = (middle[name] - low[name]) / 4
        assert (high[name] - middle[name]) / (many - 8) <= 1.1 * early, name


@pytest.mark.parametrize("model", scaling.MODELS)
@pytest.mark.parametrize("many", [32, pytest.param(400, marks=pytest.mark.thorough)])
def test_every_stage_is_linear(model, many):
    assert_linear(lambda layers: scaling.stages(scaling.MODELS[model], layers), many)


def collections(stage):
    before = sum(generation["collections"] for generation in gc.get_stats())
    stage()
    return sum(generation["collections"] for generation in gc.get_stats()) - before


def test_the_collector_does_not_scan_a_term_again_and_again():
    for stage in scaling.stages(scaling.loop, 2).values():
        stage()
    for name, stage in scaling.stages(scaling.loop, 100).items():
        gc.collect()
        assert collections(stage) <= 3, name
        assert gc.isenabled()


def test_the_collector_is_left_as_it_was():
    with pytest.raises(wv.BadInput):
        wv.loads("{")
    assert gc.isenabled()
    gc.disable()
    try:
        wv.loads(wv.dumps(scaling.loop(1)))
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_a_chain_that_settles_earlier_sizes_is_linear():
    layer, split = wv.linear("i -> o", bias=False), wv.rearrange("(h e) -> (e h)", h=2, e=2)

    def build(layers):
        chain = wv.identity("b d")
        for _ in range(layers):
            chain = chain @ layer @ split

    assert_linear(lambda layers: {"build": lambda: build(layers)}, 64)


def own_sizes(layers):
    """Each layer has a size of its own, and an assumption on it."""
    chain = wv.identity("1")
    layer = wv.term("1 -> 1")(lambda x, *, h: x + wv.weight("h", h=h)().sum()).assuming("h == 3")
    for _ in range(layers):
        chain @= layer
    return chain


def test_checking_an_assumption_in_each_layer_is_linear():
    wv.check(own_sizes(1))
    few, many = (work(partial(wv.check, own_sizes(layers))) for layers in (44, 132))
    assert many <= 3.5 * few


def test_a_condition_on_many_sizes_is_given_in_full():
    report = wv.check(own_sizes(50), assume="h_1 == 3")
    assert report.verdict == "verified"
    assert set(report.precondition.split(" and ")) == {f"h_{i} == 3" for i in range(2, 51)}


def scaled(layers):
    @wv.term("n -> n")
    def model(x):
        for i in range(layers):
            x = x * wv.weight("", name=f"w{i}")() + i
        return x

    return model


def test_exposing_weights_is_nearly_linear():
    # Eight times the layers add a level of nesting, and so a little work for each wire.
    few, many = (work(scaled(layers).expose_weights) for layers in (30, 240))
    assert many <= 12 * few


def test_many_exposed_weights_reach_their_own_layers():
    import torch

    weights, expected = [(-1) ** (i // 3) * (1 + i % 2) / 2 for i in range(100)], 1.0
    for i, weight in enumerate(weights):
        expected = expected * weight + i
    module = wv.compile(scaled(100).expose_weights())
    result = module(*map(torch.tensor, weights), torch.ones(1))
    assert result.item() == pytest.approx(expected, rel=1e-5)
